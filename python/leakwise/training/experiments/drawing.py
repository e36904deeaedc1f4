"""The pictures of the experiments."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from leakwise._support.pictures import LEAK_COLOUR, NO_LEAK_COLOUR, UNSURE_COLOUR, new_figure
from leakwise.dsp import mel_bank
from leakwise.evaluation.plots import draw_confusion
from leakwise.training.experiments.catalogue import Experiment
from leakwise.training.experiments.layers import layer_outputs
from leakwise.training.experiments.measures import confusion_counts, held_out_log_odds
from leakwise.training.experiments.study import LEVEL_ONLY, Indices, take
from leakwise.training.saliency import saliency, shares

_LABELS = (("no_leak", False, NO_LEAK_COLOUR), ("leak", True, LEAK_COLOUR))
_RANDOM_COLOUR = "#d68910"
_SHADES = {False: ("#48c9b0", "#1b2631", "#229954", "#a9cce3"), True: ("#f39c12", "#d252b2", "#784212", "#f5b7b1")}
_MOST_WINDOWS = 400
_TSNE_COMPONENTS = 30


@dataclass(frozen=True)
class _Results:
    """What a picture is drawn from."""

    study: Any
    experiment: Experiment
    report: Mapping[str, Any]
    repeats: int

    def pictured_network(self, split: int = 0) -> Any:
        """The network and history of the random split, or of a fold of sites."""
        return self.study.pictured_network(self.experiment.reference, self.study.splits(0)[split])

    def sample(self) -> Indices:
        """Test windows of the random split, evenly spread."""
        indices = self.study.splits(0)[0].test
        return indices[np.linspace(0, len(indices) - 1, min(len(indices), _MOST_WINDOWS)).astype(int)]

    def categories(self, indices: Indices) -> list[tuple[NDArray[np.bool_], dict[str, str]]]:
        """Which of `indices` each label's commonest categories hold, and the rest, each with a label and a colour."""
        kinds = np.array([self.study.clips[recording].category or "" for recording in self.study.recording_of[indices]])
        found = []
        for label, leak, colour in _LABELS:
            rest = self.study.examples.leak[indices] == leak
            colours = [colour, *_SHADES[leak]]
            common = [kind for kind, _ in Counter(filter(None, kinds[rest].tolist())).most_common(len(colours) - 1)]
            for kind in sorted(common):
                title = f"{label}: {kind}".replace("$", r"\$")
                found.append((rest & (kinds == kind), {"label": title, "color": colours.pop(0)}))
                rest = rest & (kinds != kind)
            if rest.any():
                found.append((rest, {"label": f"{label}: other" if common else label, "color": colours[0]}))
        return found


def draw(study: Any, experiment: Experiment, report: Mapping[str, Any], repeats: int) -> Any:
    """The experiment's matplotlib Figure."""
    figure = _PICTURES[experiment.picture](_Results(study, experiment, report, repeats))
    basis = " (simulated recordings)" if study.simulated else ""
    figure.suptitle(f"{experiment.name}: {experiment.title}{basis}")
    return figure


def _protocols(results: _Results) -> list[tuple[str, str, str]]:
    left_out = f"{results.study.left_out} left out"
    return [("random_windows", "random split of windows", _RANDOM_COLOUR), ("left_out", left_out, "black")]


def _percent(rows: list[Any], protocol: str) -> NDArray[np.float64]:
    """Accuracy as three lines: value, low, high."""
    figures = [[row[protocol]["accuracy"][key] for row in rows] for key in ("value", "low", "high")]
    return 100 * np.array(figures, float)


def _accuracies(results: _Results) -> Any:
    rows = results.report["rows"]
    figure = new_figure(8, 1.6 + 0.27 * len(rows))
    places = np.arange(len(rows))
    axes = figure.subplots()
    for shift, (protocol, title, colour) in zip((-0.15, 0.15), _protocols(results), strict=True):
        value, low, high = _percent(rows, protocol)
        axes.hlines(places + shift, low, high, color=colour, linewidth=1)
        axes.plot(value, places + shift, "o", color=colour, markersize=4, label=title)
    papers = np.array([row["paper_accuracy"] for row in rows], float)
    axes.plot(papers, places, "x", color=NO_LEAK_COLOUR, label="paper, on its own data")
    axes.set_yticks(places, [row["label"] for row in rows])
    axes.set(xlabel="accuracy on windows, %, with 95% intervals", ylim=(len(rows) - 0.5, -0.5))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _shares(results: _Results) -> Any:
    figure = new_figure(9, 3.8)
    variants = dict[str, list[Any]]()
    for row in results.report["rows"]:
        if row["label"] != LEVEL_ONLY.label:
            variants.setdefault(row["label"].partition(",")[0], []).append(row)
    for axes, (protocol, title, _) in zip(figure.subplots(1, 2, sharey=True), _protocols(results), strict=True):
        for name, rows in variants.items():
            percent = [100 * row["settings"]["transfer"]["target_share"] for row in rows]
            value, low, high = _percent(rows, protocol)
            (line,) = axes.semilogx(percent, value, "o-", label=name)
            axes.fill_between(percent, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
            axes.set_xticks(percent, [f"{share:g}" for share in percent])
        level_only = _percent(results.report["rows"][-1:], protocol)[0, 0]
        axes.axhline(level_only, color=UNSURE_COLOUR, linestyle=":", label=LEVEL_ONLY.label)
        axes.set(title=title, xlabel="share of the target's training frames, %", ylabel="accuracy, %")
    axes.legend()
    return figure


def _curves(results: _Results) -> Any:
    figure = new_figure(9, 3.6)
    panels = dict(zip(("loss", "accuracy"), figure.subplots(1, 2), strict=True))
    for split, (_, title, colour) in enumerate(_protocols(results)):
        history = results.pictured_network(split)[1]
        for name, axes in panels.items():
            for key, style, side in ((name, "--", "training"), (f"valid_{name}", "-", "test")):
                values = [epoch[key] for epoch in history]
                label = f"{title}, first fold: {side}" if split else f"{title}: {side}"
                axes.plot(range(1, len(values) + 1), values, f".{style}", color=colour, label=label)
            axes.set(xlabel="epoch", ylabel=name)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def _confusion(results: _Results) -> Any:
    figure = new_figure(8, 3.4)
    study = results.study
    variant = results.experiment.reference
    assert variant is not None
    for axes, (protocol, title, _) in zip(figure.subplots(1, 2), _protocols(results), strict=True):
        odds = (held_out_log_odds(study, variant, repeat, protocol == "left_out") for repeat in range(results.repeats))
        hit, missed, alarm, clear = np.mean([np.sum(confusion_counts(study, each), axis=1) for each in odds], axis=0)
        draw_confusion(axes, {"leak": {"leak": hit, "no_leak": missed}, "no_leak": {"leak": alarm, "no_leak": clear}})
        axes.set_title(f"{variant.label}, {title}", fontsize=10)
    return figure


def _mel(results: _Results) -> Any:
    figure = new_figure(9, 3.6)
    recipe = results.study.recipe
    examples = results.study.examples
    bank, means = figure.subplots(1, 2)
    triangles = mel_bank(recipe.sample_rate, recipe.frame, recipe.n_mels, recipe.fmin, recipe.fmax)
    bank.plot(np.fft.rfftfreq(recipe.frame, 1 / recipe.sample_rate), triangles.T, linewidth=1)
    bank.set(xlim=(0, 1.05 * recipe.fmax), xlabel="Hz", ylabel="weight at the DFT's bins")
    for label, leak, colour in _LABELS:
        values = examples.inputs["features"][examples.leak == leak, : recipe.n_mfcc]
        means.errorbar(np.arange(recipe.n_mfcc) + leak / 8, values.mean(0), values.std(0), color=colour, label=label)
    means.set_xticks(range(recipe.n_mfcc), range(1, recipe.n_mfcc + 1))
    means.set(xlabel="coefficient; the last is the energy", ylabel="mean and deviation over windows")
    means.legend()
    return figure


def _patterns(results: _Results) -> Any:
    figure = new_figure(9, 3.6)
    study = results.study
    patterns = study.of_windows(study.patterns)
    positions = np.arange(1, 41)
    names = "block: 1-20 unfiltered, 21-40 in the band", "band of 500 Hz, from 20 kHz"
    for index, (axes, title) in enumerate(zip(figure.subplots(1, 2), ("RMS", "frequency"), strict=True)):
        for label, leak, colour in _LABELS:
            lines = axes.plot(
                positions, patterns[study.examples.leak == leak, index].mean(0), color=colour, linewidth=1
            )
            lines[0].set_label(label)
        axes.set(title=f"{title} pattern, a line for each microphone", xlabel=names[index], ylabel="mean level, dBFS")
    axes.legend()
    return figure


def _tsne(results: _Results) -> Any:
    study = results.study
    indices = results.sample()
    network = results.pictured_network()[0]
    inputs = take(study.examples.inputs, indices)
    flat = {f"input: {name}": array.reshape(len(indices), -1) for name, array in inputs.items()}
    spaces = {title: array / (array.std(axis=0) + 1e-6) for title, array in flat.items()}
    spaces |= layer_outputs(network, study.layers(network), inputs)
    lines = math.ceil(len(spaces) / 4)
    figure = new_figure(10, 1 + 2.3 * lines)
    for place, (title, points) in enumerate(spaces.items(), 1):
        study.run.progress("t-SNE", place - 1, len(spaces))
        axes = figure.add_subplot(lines, 4, place, title=title, xticks=[], yticks=[])
        if not np.ptp(points, axis=0).any():
            axes.text(0.5, 0.5, "constant", ha="center")
            continue
        reduced = PCA(min(_TSNE_COMPONENTS, *points.shape), random_state=0).fit_transform(points)
        plane = TSNE(perplexity=min(30, (len(indices) - 1) / 3), max_iter=500, random_state=0).fit_transform(reduced)
        for inside, style in results.categories(indices):
            axes.scatter(*plane[inside].T, s=9, marker="^" if style["label"].startswith("leak") else "o", **style)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, title="test windows of the random split", frameon=False)
    return figure


def _saliency(results: _Results) -> Any:
    study = results.study
    indices = results.sample()
    gradients = saliency(results.pictured_network()[0], take(study.examples.inputs, indices))
    figure = new_figure(10, 7)
    for axes, (name, gradient) in zip(figure.subplots(len(gradients)), gradients.items(), strict=True):
        percent = 100 * shares(gradient).reshape(*gradient.shape[:2], -1).sum(axis=2)
        for inside, style in results.categories(indices):
            axes.plot(percent[inside].mean(axis=0), linewidth=1, **style)
        axes.set(title=f"input: {name}", ylabel="share of the gradient, %", xmargin=0.005)
        if names := study.recipe.input_names().get(name):
            axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def _attention(results: _Results) -> Any:
    figure = new_figure(9, 3.8)
    indices = results.sample()
    weights = results.pictured_network()[0].attention(take(results.study.examples.inputs, indices)).numpy()
    steps = np.arange(1, weights.shape[2] + 1)
    for index, (axes, title) in enumerate(
        zip(figure.subplots(1, 2, sharey=True), ("forward", "backward"), strict=True)
    ):
        for inside, style in results.categories(indices):
            axes.plot(steps, weights[inside, index].mean(axis=0), ".-", **style)
        axes.axvline(steps.mean(), color=UNSURE_COLOUR, linestyle=":")
        axes.set(title=f"{title} LSTM", xlabel="step: the RMS map, then the frequency map", ylabel="mean weight")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


_PICTURES: dict[str, Callable[[_Results], Any]] = {
    "accuracies": _accuracies,
    "shares": _shares,
    "curves": _curves,
    "confusion": _confusion,
    "mel": _mel,
    "patterns": _patterns,
    "tsne": _tsne,
    "saliency": _saliency,
    "attention": _attention,
}
