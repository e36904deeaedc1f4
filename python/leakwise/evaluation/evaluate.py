"""Measure a finished model on labelled recordings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from leakwise._support.errors import LeakwiseError, UnreadableError
from leakwise._support.paths import FilePath
from leakwise._support.progress import Progress, silent
from leakwise.datasets.clips import read_clip
from leakwise.datasets.copies import find_copies, fingerprint, site_groups, site_mark
from leakwise.datasets.splits import fewest_groups, group_folds
from leakwise.detection.detector import BaselineSource, Detector
from leakwise.evaluation.figures import figures
from leakwise.evaluation.outcomes import Outcome, outcome_of, with_level_only
from leakwise.evaluation.report import check_report_folder, qualifiers, write_report
from leakwise.model.file import Model
from leakwise.reading import read_labels


def evaluate(
    data: FilePath,
    model: FilePath | Model | None = None,
    *,
    baseline: BaselineSource | None = None,
    min_leak_s: float | None = None,
    out: FilePath | None = None,
    sample_rate: float | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Measure a model on labelled recordings.

    Parameters
    ----------
    data : path
        A label table or labelled folders.
    model, baseline, min_leak_s
        As for `Detector` and `Detector.score`. Learn the baseline from other recordings than these.
    out : path, optional
        A folder for report.json, recordings.csv and report.png.
    sample_rate : float, optional
        For files that hold none.
    force : bool
        Replace files in `out` that leakwise did not write.
    progress : callable
        Called with the task in hand, the steps done and the steps in all.

    Returns
    -------
    dict
        What `leakwise evaluate --json` prints. `model`, `level_only` and `verdicts` hold figures, each with its `value`
        and a 95% interval from `low` to `high`; `confusion` counts verdicts by label.

    Examples
    --------
    >>> import tempfile, soundfile, leakwise
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for clip in leakwise.simulate_water(2, seconds=3):
    ...         Path(folder, label := "leak" if clip.leak else "no_leak").mkdir()
    ...         soundfile.write(Path(folder, label, "a.wav"), clip.samples[0], 8000)
    ...     evaluate(folder, "water")["recordings"]
    2
    """
    detector, baseline = Detector(model).with_baseline(baseline, sample_rate=sample_rate)
    if out is not None:
        check_report_folder(Path(out), force=force)
    rows = read_labels(data)
    outcomes, marks, sites, faults = [], [], [], []
    simulated = False
    for done, row in enumerate(rows):
        progress("Scoring", done, len(rows))
        try:
            clip = read_clip(row, sample_rate=sample_rate)
        except UnreadableError as error:
            faults.append(str(error))
            continue
        result = detector.score(clip.samples, clip.sample_rate, baseline=baseline, min_leak_s=min_leak_s)
        outcomes.append(outcome_of(clip, result))
        marks.append(fingerprint(clip))
        sites.append(clip.group)
        simulated |= clip.simulated
    if not any(outcome.result.status == "ok" for outcome in outcomes):
        raise LeakwiseError(
            f"No recording of {data} could be judged. {faults[0] if faults else outcomes[0].result.message}"
        )

    groups = site_groups(sites, [outcome.name for outcome in outcomes], marks)
    outcomes = _with_level_only(
        [replace(outcome, group=group) for outcome, group in zip(outcomes, groups, strict=True)]
    )
    heard = sum(map(bool, find_copies(marks, detector.model.card.get("fingerprints", []))))
    warnings = list(faults)
    if heard:
        warnings.append(
            f"The model was trained on {heard} of these {len(outcomes)} recordings, so these figures flatter it. "
            "`leakwise info` shows its figures at sites left out."
        )
    known = set(detector.model.card.get("sites", []))
    if (met := {site for site in sites if site and site_mark(site) in known}) and not heard:
        warnings.append(
            f"The model was trained on groups with the same names as {len(met)} of these, such as {min(met)!r}."
        )
    if None in sites:
        warnings.append("Without a group for every recording, sites are not held out and the intervals are too narrow.")
    if detector.model.simulated:
        warnings.append("The model was trained on simulated leaks only.")
    report: dict[str, Any] = figures([outcomes]) | {
        "model_name": detector.name,
        "basis": qualifiers(sites_held_out=not heard and not met and None not in sites, simulated=simulated),
        "trained_on": heard,
        "lacks_baseline": all(outcome.result.excess_db is None for outcome in outcomes),
        "warnings": warnings,
    }
    if faults:
        report["not_judged"]["unreadable"] = len(faults)
    if out is not None:
        write_report(report, [outcomes], Path(out), force=force)
    return report


def _with_level_only(outcomes: list[Outcome]) -> list[Outcome]:
    """The level alone is fitted here, on other groups than it is asked about; with too few groups, on them all."""
    groups, labels = [outcome.group for outcome in outcomes], [outcome.leak for outcome in outcomes]
    count = min(5, fewest_groups(groups, labels))
    if count < 2:
        return with_level_only(outcomes, outcomes)
    folds = dict(zip(groups, group_folds(groups, labels, count, seed=0), strict=True))
    fitted = {
        outcome.name: outcome.level_only
        for fold in range(count)
        for outcome in with_level_only(
            [o for o in outcomes if folds[o.group] == fold], [o for o in outcomes if folds[o.group] != fold]
        )
    }
    return [replace(outcome, level_only=fitted[outcome.name]) for outcome in outcomes]
