"""A report's pictures as compact SVG: a few paths each, so that a thousand sites stay small and quick."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from xml.etree.ElementTree import Element

from leakwise.field.survey.markup import tag
from leakwise.field.survey.ranking import Site
from leakwise.field.survey.sounds import Sound

_BARS_LEFT, _BARS_WIDTH, _BARS_HEIGHT = 44, 360, 48
_PLOT_LEFT, _PLOT_WIDTH, _PLOT_HEIGHT = 34, 384, 120
_PLOT_RANGE_DB = 60


def _label(text: str, x: float, y: float, anchor: str = "end") -> Element:
    return tag("text", text, x=f"{x:.0f}", y=f"{y:.0f}", class_=anchor)


def nights_chart(site: Site, last: date, count: int, loud: Collection[date], scale: tuple[int, int]) -> Element:
    """A bar a night: its height is the minimum level, its colour the verdict."""
    if site.nights and (last - site.nights[-1].date).days >= count:
        last = site.nights[-1].date  # Long silent: show how it sounded then.
    first = last - timedelta(days=count - 1)
    nights = {night.date: night for night in site.nights if first <= night.date <= last}
    low, high = scale
    step = _BARS_WIDTH / count
    paths: dict[str, list[str]] = defaultdict(list, {"loud": []})  # Drawn first, so behind the bars.
    for index in range(count):
        day = first + timedelta(days=index)
        night, x = nights.get(day), f"{_BARS_LEFT + (index + 0.5) * step:.4g}"
        if day in loud:
            paths["loud"].append(f"M{x} {_BARS_HEIGHT}V0")
        if night is None or night.floor_db is None:
            paths["dead" if night else "absent"].append(f"M{x} {_BARS_HEIGHT}v-{5 if night else 1}")
        else:
            height = min(max(round(_BARS_HEIGHT * (night.floor_db - low) / (high - low)), 3), _BARS_HEIGHT)
            paths[night.verdict or "unsure"].append(f"M{x} {_BARS_HEIGHT}v-{height}")
    leaks = len(paths.get("leak", ()))
    return tag(
        "svg",
        *(
            tag("path", d="".join(bars), class_=name, stroke_width=f"{step * (1 if name == 'loud' else 0.75):.3g}")
            for name, bars in paths.items()
            if bars
        ),
        _label(f"{high} dB", _BARS_LEFT - 4, 8),
        _label(f"{low} dB", _BARS_LEFT - 4, _BARS_HEIGHT),
        _label(first.isoformat(), _BARS_LEFT, _BARS_HEIGHT + 12, "start"),
        _label(last.isoformat(), _BARS_LEFT + _BARS_WIDTH, _BARS_HEIGHT + 12),
        viewBox=f"0 0 {_BARS_LEFT + _BARS_WIDTH} {_BARS_HEIGHT + 14}",
        class_="nights",
        role="img",
        aria_label=f"{len(nights)} of {count} nights recorded, {leaks} with leak noise",
    )


def spectrum_chart(sounds: Sequence[tuple[Sound, str]]) -> Element:
    """One line for each sound, coloured by the verdict given with it."""
    spectra = [(*sound.spectrum(), verdict) for sound, verdict in sounds]
    top_hz = max(frequencies[-1] for frequencies, _, _ in spectra)
    top_db = 10 * math.ceil(max(levels.max() for _, levels, _ in spectra) / 10)
    parts, grid = [], []
    for down in range(0, _PLOT_RANGE_DB + 1, 20):
        y = 6 + _PLOT_HEIGHT * down // _PLOT_RANGE_DB
        grid.append(f"M{_PLOT_LEFT} {y}h{_PLOT_WIDTH}")
        parts.append(_label(str(top_db - down), _PLOT_LEFT - 4, y + 3))
    tick = next(size for size in (10, 100, 500, 1000, 10_000, 50_000, 500_000) if top_hz / size <= 6)
    for hz in range(0, int(top_hz) + 1, tick):
        text = f"{hz / 1000:g} kHz" if hz else "0"
        parts.append(_label(text, _PLOT_LEFT + _PLOT_WIDTH * hz / top_hz, _PLOT_HEIGHT + 19, "middle"))
    parts.append(tag("path", d="".join(grid), class_="grid"))
    for frequencies, levels, verdict in reversed(spectra):
        xs = (_PLOT_LEFT + _PLOT_WIDTH * frequencies / top_hz).round().astype(int).tolist()
        ys = (6 + _PLOT_HEIGHT * ((top_db - levels) / _PLOT_RANGE_DB).clip(0, 1)).round().astype(int).tolist()
        parts.append(tag("path", d="M" + " ".join(map("{} {}".format, xs, ys)), class_=verdict))
    view = f"0 0 {_PLOT_LEFT + _PLOT_WIDTH + 18} {_PLOT_HEIGHT + 22}"
    return tag("svg", *parts, viewBox=view, class_="spectrum", role="img", aria_label="spectrum")
