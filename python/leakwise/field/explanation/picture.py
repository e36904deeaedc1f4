"""The one picture of `leakwise explain`."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from leakwise._support.pictures import LEAK_COLOUR, NO_LEAK_COLOUR, UNSURE_COLOUR, new_figure
from leakwise._support.text import printable
from leakwise.detection.baseline import LEAST_SPREAD_DB
from leakwise.field.explanation.explaining import Explanation, Finding
from leakwise.field.explanation.overview import Overview
from leakwise.recipes.evidence import EXCESS_DB

_COLOURS = {"leak": LEAK_COLOUR, "no_leak": NO_LEAK_COLOUR, "unsure": UNSURE_COLOUR}
_FEATURES_SHOWN, _MOST_POINTS = 10, 2000
_LEAST_RANGE_DB, _MOST_RANGE_DB = 30, 90
_LINE_INCHES = 0.2
# What a water feature measures, by a part of its name; the first that fits. The rest measure loudness.
_MEANINGS = {
    "delta": "change",
    "mfcc": "timbre",
    "frequency": "pitch",
    "skewness": "lopsidedness",
    "kurtosis": "spikiness",
    "factor": "spikiness",
}


def headline(explanation: Explanation) -> str:
    result = explanation.result
    if result.verdict is None:
        return f"NOT JUDGED ({result.status.replace('_', ' ')})"
    return f"{result.verdict.replace('_', ' ').upper()}, probability of a leak {result.probability:.2f}"


def sentences(explanation: Explanation) -> list[str]:
    """The recording's reasons, and a word on the channel shown if its own verdict differs."""
    result, channel = explanation.result, explanation.channel
    lines = [*result.reasons, result.message] if result.message else list(result.reasons)
    if channel and channel.verdict != result.verdict:
        own = (channel.verdict or channel.status).replace("_", " ")
        lines.append(f"The panels show channel {channel.channel}, whose own result is: {own}.")
    return lines


def explanation_figure(explanation: Explanation) -> Any:
    """A matplotlib Figure: the verdict and reasons, the sound over time, then the evidence and the features."""
    result, channel = explanation.result, explanation.channel
    lines = [
        line for text in sentences(explanation) for line in textwrap.wrap(f"• {text}", 135, subsequent_indent="   ")
    ]
    heights = [0.65 + _LINE_INCHES * len(lines), 4.8 if explanation.segment else 3.6]
    heights += [2.8, 1.2 + 0.33 * max(len(explanation.findings), 8)] if explanation.findings else []
    figure = new_figure(11, sum(heights))
    top, middle, *bottom = figure.subfigures(len(heights), height_ratios=heights)

    name = Path(result.path or "").name
    shown = f", channel {channel.channel} (counting from 0)" if channel and len(result.channels) > 1 else ""
    colour = _COLOURS[result.verdict or "unsure"]
    top.text(0.01, 1 - 0.08 / heights[0], headline(explanation), va="top", size=16, weight="bold", color=colour)
    below = [f"{name}{shown}; model {result.model}", *lines]
    top.text(
        0.01, 1 - 0.42 / heights[0], "\n".join(map(printable, below)), va="top", linespacing=1.35, parse_math=False
    )

    panels = middle.subplots(3 if explanation.segment else 2, sharex=True)
    _draw_sound(panels[0], panels[1], explanation.overview)
    if explanation.segment:
        _draw_scores(panels[2], explanation)
        for axes in panels[0], panels[2]:
            axes.axvspan(explanation.segment.start, explanation.segment.end, color="#f7dc6f", alpha=0.3, zorder=0)
    panels[-1].set(xlabel="seconds", xlim=(0, result.duration_s or None))
    if explanation.segment:
        _draw_quiet_spectrum(bottom[0].subplots(), explanation)
        evidence, features = bottom[1].subplots(1, 2, width_ratios=[3, 2])
        _draw_findings(evidence, explanation.findings)
        evidence.set_title(
            f"Measured in the yellow stretch, {explanation.segment.start:g}-{explanation.segment.end:g} s"
        )
        _draw_features(features, explanation)
    return figure


def _draw_sound(wave: Any, spectrum: Any, overview: Overview) -> None:
    edges = np.arange(len(overview.extremes) + 1) * overview.step_s
    wave.set(ylabel="waveform\n(full scale = 1)")
    spectrum.set(ylabel="spectrogram\n(kHz)")
    if not np.isfinite(overview.power_db).any():
        return
    extremes = np.vstack([overview.extremes, overview.extremes[-1:]])
    wave.fill_between(edges, *extremes.T, step="post", color="#34495e", linewidth=0.5)
    loudest = np.nanmax(overview.power_db)
    extent = 0, edges[-1], 0, overview.sample_rate / 2000
    faintest = np.clip(np.nanpercentile(overview.power_db, 2), loudest - _MOST_RANGE_DB, loudest - _LEAST_RANGE_DB)
    image = spectrum.imshow(
        overview.power_db.T, origin="lower", aspect="auto", extent=extent, cmap="magma", vmax=loudest, vmin=faintest
    )
    spectrum.figure.colorbar(image, ax=spectrum, label="dBFS a bin", pad=0.01, aspect=10)


def _draw_scores(axes: Any, explanation: Explanation) -> None:
    channel = explanation.channel
    assert channel is not None
    every = -(-len(channel.window_times) // _MOST_POINTS)
    times = channel.window_times[::every] + explanation.model.recipe.window_s / 2
    axes.plot(
        times,
        channel.window_scores[::every],
        ".",
        color="black",
        markersize=4,
        zorder=3,
        label="network's score, moment by moment",
    )
    for verdict, colour in _COLOURS.items():
        if bars := [(s.probability, s.start, s.end) for s in channel.segments if s.verdict == verdict]:
            axes.hlines(
                *zip(*bars, strict=True), color=colour, linewidth=4, label=f"judged {verdict.replace('_', ' ')}"
            )
    axes.set(ylabel="probability\nof a leak", ylim=(-0.06, 1.06))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 0.97), ncols=4, frameon=False, fontsize=9)


def _draw_quiet_spectrum(axes: Any, explanation: Explanation) -> None:
    segment, baseline = explanation.segment, explanation.baseline
    assert segment is not None
    spectrum = segment.quiet_spectrum
    edges, levels = spectrum.edges_hz, spectrum.levels
    if baseline and any(level is not None for level in baseline.levels_db):
        usual, spread = np.array([baseline.levels_db, baseline.spreads_db], float)
        spread = np.hypot(spread, LEAST_SPREAD_DB)
        is_own = EXCESS_DB in segment.evidence
        label = "baseline, with its spread" if is_own else "the model's own sensors (no baseline was given)"
        axes.stairs(usual + spread, edges, baseline=usual - spread, fill=True, color=NO_LEAK_COLOUR, alpha=0.15)
        axes.stairs(usual, edges, baseline=None, color=NO_LEAK_COLOUR, linestyle="-" if is_own else ":", label=label)
        if is_own:
            over = np.fmax(levels, usual)
            axes.stairs(over, edges, baseline=usual, fill=True, color=LEAK_COLOUR, alpha=0.3, label="added sound")
    axes.stairs(levels, edges, baseline=None, color="black", linewidth=2, label="this recording")
    axes.use_sticky_edges = False
    ticks = edges[:: 1 + len(edges) // 9]
    axes.set(xscale="log", xlim=(edges[0], edges[-1]), xlabel="Hz", ylabel="level of each band\n(dBFS)")
    axes.set_xticks(ticks, [f"{float(f'{tick:.2g}'):g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_title("The quiet moments of the yellow stretch, without tones", loc="left")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, frameon=False, fontsize=9)


def _draw_findings(axes: Any, findings: tuple[Finding, ...]) -> None:
    """Each cue on a scale of its own, which spans its usual ranges and its value."""
    named = set()
    for place, (cue, value, usual, push) in enumerate(findings):
        ends = [value, *(end for span in usual.values() for end in span)]
        low, width = min(ends), max(ends) - min(ends) or 1.0
        for label, span in usual.items():
            line = [(end - low) / width for end in span], [place + (0.12 if label == "leak" else -0.12)] * 2
            legend = None if label in named else f"usual for {label.replace('_', ' ')}"
            axes.plot(*line, "s-", color=_COLOURS[label], linewidth=5, markersize=4, label=legend)
            named.add(label)
        axes.plot(
            (value - low) / width,
            place,
            "D",
            color="black",
            markeredgecolor="white",
            label=None if place else "this recording",
        )
        axes.text(1.05, place, f"{value:.{1 if abs(value) >= 10 else 2}f} {cue.unit}", va="center", size=9)
        if push is not None and abs(push) >= 0.05:
            side = "leak" if push > 0 else "no_leak"
            words = f"{abs(push):.1f} for {side.replace('_', ' ')}"
            axes.text(2.35, place, words, va="center", ha="right", size=9, weight="bold", color=_COLOURS[side])
    axes.text(2.35, -0.6, "weight in the verdict", ha="right", va="center", size=8, style="italic")
    axes.set_yticks(range(len(findings)), [finding.cue.label for finding in findings], size=9)
    axes.set(xlim=(-0.05, 2.4), xticks=[], ylim=(len(findings) - 0.5, -0.9))
    axes.legend(loc="upper right", bbox_to_anchor=(1, 0), ncols=3, frameon=False, fontsize=9, columnspacing=1)


def _draw_features(axes: Any, explanation: Explanation) -> None:
    axes.set_title("What the network listened to")
    if not explanation.features:
        axes.text(0.5, 0.5, textwrap.fill(explanation.features_note, 36), ha="center", va="center")
        axes.set(xticks=[], yticks=[])
        return
    names, shares = zip(*list(explanation.features.items())[:_FEATURES_SHOWN], strict=True)
    axes.barh(list(map(_in_words, names)), 100 * np.array(shares), color="#34495e")
    axes.invert_yaxis()
    axes.tick_params(labelsize=9)
    axes.set_xlabel("share of its sensitivity, %")


def _in_words(name: str) -> str:
    if " " in name:  # It is in words already.
        return name
    meaning = next((meaning for part, meaning in _MEANINGS.items() if part in name), "loudness")
    return f"{meaning} ({name.replace('_', ' ')})"
