"""`leakwise reproduce`: fit every variant on every split, then write tables and pictures."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leakwise._support.errors import LeakwiseError
from leakwise._support.extras import require
from leakwise._support.outputs import check_output, replacing
from leakwise._support.paths import FilePath
from leakwise._support.pictures import check_picture, new_figure, save_figure
from leakwise._support.progress import Progress, silent
from leakwise.datasets.clips import Clip, load_clips
from leakwise.recipes import make_recipe
from leakwise.training.experiments.catalogue import EFFORTS, Effort, Experiment, select
from leakwise.training.experiments.tables import MARK, markdown
from leakwise.training.run import Run

if TYPE_CHECKING:
    from leakwise.training.experiments.study import Study

_PACKAGE_OF_LEARNER = {"eemd_cnn": "PyEMD", "wavelet_svm": "pywt"}


def reproduce(
    names: str | Sequence[str],
    out: FilePath,
    *,
    data: FilePath | Sequence[Clip] | None = None,
    effort: str | Effort = "short",
    folds: int | None = None,
    repeats: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
    sample_rate: float | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> dict[str, dict[str, Any]]:
    """Rerun the papers' experiments. Each writes NAME.png and NAME.json, and a table also NAME.md.

    It needs the extra `papers`. Each finished fit is kept under `out`, so a second call repeats none of them.

    Parameters
    ----------
    names : str or sequence of str
        Experiments as `leakwise reproduce` lists them, or "water", "ultrasonic" or "all". With `data`, "all" means
        those of the method that its sample rate suits.
    out : path
        The folder to write.
    data : path or sequence of Clip, optional
        Labelled recordings: a table, or folders named for their label. By default they are simulated.
    effort : "quick", "short" or "paper"
        How long to train. "quick" only tests a set-up, and "paper" trains as long as the papers did.
    folds, repeats, epochs : int, optional
        In place of the effort's: the folds of sites, the times to split afresh, and the epochs of each fit.
    seed : int
        Random seed.
    sample_rate : float, optional
        In Hz, for files that do not state their own.
    force : bool
        Replace files in `out` that leakwise did not write.
    progress : callable, optional
        Called with a task's name, how much of it is done, and its total.

    Returns
    -------
    dict
        Each experiment's report by its name, as in NAME.json. A table's variants are under "rows".

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     reports = reproduce("water-mel", folder, effort="quick")
    >>> reports["water-mel"]["title"]
    'The mel bank, and mean MFCCs'
    """
    names = [names] if isinstance(names, str) else list(names)
    out = Path(out)
    experiments = select(names)
    work = _effort(effort, folds, repeats, epochs)
    clips = load_clips(data, sample_rate=sample_rate) if isinstance(data, str | os.PathLike) else data
    if clips is not None:
        experiments = _suited(experiments, clips, everything="all" in map(str.lower, names))
    _check(experiments, out, force)
    # These load the extras, whose absence _check has already put into words.
    from leakwise.training.experiments.drawing import draw
    from leakwise.training.experiments.measures import report_of

    progress("Preparing the recordings", 0, 1)
    run = Run(seed=seed, progress=progress)
    methods = dict.fromkeys(experiment.method for experiment in experiments)
    studies = {method: _study(method, clips, work, run, out / "fits") for method in methods}
    reports = {}
    for repeat in range(work.repeats):  # Every experiment has its figures before any gets a further repeat.
        for experiment in experiments:
            study = studies[experiment.method]
            last = repeat + 1 == work.repeats
            if not experiment.variants and not last:
                continue
            task = f"{experiment.name}, repeat {repeat + 1} of {work.repeats}"
            fits = [(variant, split) for variant in experiment.variants for split in study.splits(repeat)]
            for done, (variant, split) in enumerate(fits):
                progress(task, done, len(fits))
                study.fit(variant, split)
            report = report_of(study, experiment, repeat + 1)
            reports[experiment.name] = report
            _write(out / f"{experiment.name}.json", json.dumps(report, indent=1, allow_nan=False))
            if experiment.variants:
                _write(out / f"{experiment.name}.md", f"{MARK}\n{markdown(report)}")
            save_figure(draw(study, experiment, report, repeat + 1), out / f"{experiment.name}.png", force=force)
    return reports


def _study(method: str, clips: Sequence[Clip] | None, effort: Effort, run: Run, folder: Path) -> Study:
    from leakwise.training.experiments.ultrasonic import UltrasonicStudy
    from leakwise.training.experiments.water import WaterStudy

    studies: dict[str, type[WaterStudy | UltrasonicStudy]] = {"water": WaterStudy, "ultrasonic": UltrasonicStudy}
    return studies[method](clips, effort, run, folder)


def _effort(effort: str | Effort, folds: int | None, repeats: int | None, epochs: int | None) -> Effort:
    if not isinstance(effort, Effort) and effort not in EFFORTS:
        raise LeakwiseError(f"There is no effort {effort!r}. Use {', '.join(EFFORTS)}.")
    for name, value, least in (("folds", folds, 2), ("repeats", repeats, 1), ("epochs", epochs, 1)):
        if value is not None and value < least:
            raise LeakwiseError(f"{name}={value} is too few. Use {least} or more.")
    work = effort if isinstance(effort, Effort) else EFFORTS[effort]
    if epochs:
        schedules = {method: {**own, "epochs": epochs} for method, own in work.schedules.items()}
        work = replace(work, schedules=schedules, feature_epoch_factor=1)
    return replace(work, folds=folds or work.folds, repeats=repeats or work.repeats)


def _suited(experiments: list[Experiment], clips: Sequence[Clip], *, everything: bool) -> list[Experiment]:
    if not clips:
        raise LeakwiseError("There are no recordings. Give some, or no data at all for simulated ones.")
    if not everything:
        return experiments
    slowest = min(clip.sample_rate for clip in clips)
    needed = {each.method: make_recipe(each.method).lowest_rate for each in experiments}
    # Recordings too slow for every method go to the least demanding, whose study says what it needs.
    possible = [method for method, rate in needed.items() if rate <= max(slowest, min(needed.values()))]
    method = max(possible, key=needed.__getitem__)
    return [experiment for experiment in experiments if experiment.method == method]


def _check(experiments: Sequence[Experiment], out: Path, force: bool) -> None:
    """Learn of a missing package or a foreign file now, not after the work."""
    for package in ("torch", "onnx", "sklearn"):
        require(package, "papers", "Reproducing the papers")
    new_figure(1, 1)
    if out.exists() and not out.is_dir():
        raise LeakwiseError(f"{out} is a file. Name a folder for the results.")
    for experiment in experiments:
        for variant in experiment.variants:
            if variant.learner in _PACKAGE_OF_LEARNER:
                require(
                    _PACKAGE_OF_LEARNER[variant.learner],
                    "papers",
                    f"The variant {variant.label!r} of {experiment.name}",
                )
        check_picture(out / f"{experiment.name}.png", force=force)
        check_output(out / f"{experiment.name}.json", force=force, is_ours=_is_ours)
        check_output(out / f"{experiment.name}.md", force=force or not experiment.variants, is_ours=_is_ours)


def _is_ours(path: Path) -> bool:
    return path.read_bytes().startswith((MARK.encode(), b'{\n "leakwise_experiment"'))


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
