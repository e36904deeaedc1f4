"""`leakwise adapt`: fit a model to the user's sensor and site from a few recordings."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import check_output
from leakwise._support.paths import FilePath
from leakwise._support.progress import Progress, silent
from leakwise.datasets.clips import Clip, describe_clips, load_labelled_or_normal
from leakwise.datasets.copies import find_copies, fingerprint, grouped, site_marks
from leakwise.datasets.splits import group_folds
from leakwise.detection.baseline import Baseline
from leakwise.detection.detector import Detector
from leakwise.evaluation.figures import figures
from leakwise.evaluation.outcomes import Outcome
from leakwise.evaluation.report import qualifiers
from leakwise.model.file import Model, save_model
from leakwise.recipes.evidence import FLOOR
from leakwise.training.adaptation import Adaptation
from leakwise.training.methods import restore
from leakwise.training.rule_fitting import adjusted_rule
from leakwise.training.run import Run
from leakwise.training.trials import baseline_for_model, score_clips, trusting_its_baseline, with_rule

_FEWEST_TO_COMPARE = 3  # Among fewer no-leak recordings, none can be the odd one out.


@dataclass(frozen=True)
class Adapted:
    """What `adapt` returns.

    Attributes
    ----------
    model : Model
        As it was written.
    report : dict
        What `leakwise adapt --json` prints: the verdicts `before` and `after` on recordings held out, whether that
        `helped`, the `gain_db` over the base model's sensor, and any `suspects`.

    Examples
    --------
    >>> [field for field in Adapted.__dataclass_fields__]
    ['model', 'report']
    """

    model: Model
    report: dict[str, Any]


def adapt(
    data: FilePath | Sequence[Clip],
    model: FilePath,
    out: FilePath,
    *,
    keep_suspects: bool = False,
    epochs: int | None = None,
    seed: int = 0,
    sample_rate: float | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Adapted:
    """Write a model that holds the baseline of your recordings, and so needs no other.

    Leak recordings, if there are any, also move the rule. Only the ultrasonic network is trained further, and only that
    needs torch.

    Parameters
    ----------
    data : path or sequence of Clip
        Labelled recordings, of which at least one is `no_leak`; or one recording of normal running.
    model, out : path
        The base model, "water", "ultrasonic" or a file; and the .onnx file to write.
    keep_suspects : bool
        A no-leak recording that sounds like a leak is named in the report, and is left out unless this is set.
    epochs, seed : int
        A cap on the network's training, and the random seed.
    sample_rate : float, optional
        For files that hold none.
    force : bool
        Replace `out` if it exists.
    progress : callable
        Called with the task in hand, the steps done and the steps in all.

    Returns
    -------
    Adapted

    Examples
    --------
    >>> import tempfile, leakwise
    >>> quiet = [clip for clip in leakwise.simulate_water(6, seconds=3) if not clip.leak]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     adapted = adapt(quiet, "water", f"{folder}/mine.onnx")
    >>> adapted.report["heard_leaks"]
    False
    """
    check_output(Path(out), force=force)
    base = Detector(model).model
    run = Run(name="Adapting", seed=seed, max_epochs=epochs, progress=progress)
    adaptation = _adaptation_of(base)
    given = load_labelled_or_normal(data, sample_rate=sample_rate) if isinstance(data, str | os.PathLike) else data
    own, report = _usable(base, grouped(given), keep_suspects)
    clips = adaptation.clips(own, run)

    before, after, findings = _check(base, adaptation, clips, run)
    adapted, weights = _adapted(base, adaptation, clips, run)
    marks, old_marks = [fingerprint(clip) for clip in own], base.card.get("fingerprints", [])
    sites, old_sites = site_marks(given), base.card.get("sites", [])
    # Stretches cut from one recording, or recordings of one site, share that site.
    has_sites = all(clip.group for clip in given) and len({clip.group for clip in own}) > 1
    was_heard = any(find_copies(marks, old_marks)) or not set(sites).isdisjoint(old_sites)
    report |= {
        "base": base.name,
        "adapted_on": describe_clips(own),
        "basis": qualifiers(sites_held_out=has_sites and not was_heard, simulated=any(c.simulated for c in clips)),
        "groups": len({clip.group for clip in own}),
        "heard_leaks": any(clip.leak for clip in clips),
        "before": _tally(before),
        "after": _tally(after),
        "helped": _merit(after) > _merit(before) if after else None,
        "figures": figures([after]) if after else None,
        "findings": findings,
        "gain_db": _usual_floor_db(adapted) - _usual_floor_db(base),
    }
    card = (
        base.card
        | adapted.card
        | {
            "simulated": base.simulated and all(clip.simulated for clip in own if clip.leak),
            "adaptation": report,
            "fingerprints": old_marks + marks,
            "sites": old_sites + sites,
        }
    )
    return Adapted(save_model(replace(adapted, card=card), weights, Path(out), force=force), report)


def _adaptation_of(base: Model) -> Adaptation:
    if not base.recipe.adapts_network:
        return Adaptation()
    method, network = restore(base)
    return method.adaptation(network)


def _usable(base: Model, clips: Sequence[Clip], keep_suspects: bool) -> tuple[list[Clip], dict[str, Any]]:
    outcomes = score_clips(base, clips)
    unjudged = {outcome.name: outcome.result.message for outcome in outcomes if outcome.result.status != "ok"}
    judged = [clip for clip in clips if clip.name not in unjudged]
    clear = [clip for clip in judged if not clip.leak]
    if len(clear) >= _FEWEST_TO_COMPARE:
        outcomes = score_clips(_with_baseline_of(base, clear), clear)
    suspects = [outcome.name for outcome in outcomes if not outcome.leak and outcome.result.verdict == "leak"]
    usable = [clip for clip in judged if keep_suspects or clip.name not in suspects]
    if all(clip.leak for clip in usable):
        causes = [f"{name}: {message}" for name, message in unjudged.items()]
        causes += [f"{name} sounds like a leak; if you are sure of it, pass --keep-suspects." for name in suspects]
        raise LeakwiseError("\n".join(["Adapting needs at least one usable no_leak recording.", *causes]))
    return usable, {"not_judged": unjudged, "suspects": suspects, "suspects_kept": keep_suspects}


def _with_baseline_of(model: Model, clips: Sequence[Clip]) -> Model:
    return trusting_its_baseline(replace(model, baseline=baseline_for_model(model, clips).to_dict()))


def _adapted(base: Model, adaptation: Adaptation, clips: Sequence[Clip], run: Run) -> tuple[Model, dict[str, Any]]:
    model, weights = adaptation.refit(base, clips, run)
    model = _with_baseline_of(model, clips)
    rule, gain_db = Detector(model).rule, _usual_floor_db(model) - _usual_floor_db(base)
    if any(clip.leak for clip in clips):
        rule = adjusted_rule(rule, model.recipe, score_clips(model, clips))
    usual = {
        label: ranges | {FLOOR.name: (ranges[FLOOR.name][0] + gain_db, ranges[FLOOR.name][1] + gain_db)}
        for label, ranges in rule.usual.items()
    }
    return with_rule(model, replace(rule, usual=usual)), weights


def _usual_floor_db(model: Model) -> float:
    return Baseline.from_dict(model.baseline or {}).pooled.channels[0].floor_db


def _check(
    base: Model, adaptation: Adaptation, clips: Sequence[Clip], run: Run
) -> tuple[list[Outcome], list[Outcome], dict[str, Any]]:
    """Judge each part of the clips by the base model, and by a model adapted on the other parts."""
    groups = [clip.group for clip in clips]
    if len(set(groups)) < 2:
        groups = [clip.name for clip in clips]
    count = min(adaptation.folds, len(set(groups)))
    folds = group_folds(groups, [clip.leak for clip in clips], count, run.seed)
    before, after, checked = [], [], []
    for fold in range(count):
        tested = [clip for clip, place in zip(clips, folds, strict=True) if place == fold]
        rest = [clip for clip, place in zip(clips, folds, strict=True) if place != fold]
        if tested and not all(clip.leak for clip in rest):
            model, _ = _adapted(base, adaptation, rest, run.part(f"check {fold + 1} of {count}"))
            before += score_clips(base, tested)
            after += score_clips(model, tested)
            checked.append((model, tested))
    return before, after, adaptation.findings(checked)


def _tally(outcomes: Sequence[Outcome]) -> dict[str, int]:
    answers = Counter((outcome.leak, outcome.result.verdict) for outcome in outcomes)
    return {
        "right": answers[True, "leak"] + answers[False, "no_leak"],
        "unsure": answers[True, "unsure"] + answers[False, "unsure"],
        "false_alarms": answers[False, "leak"],
        "missed_leaks": answers[True, "no_leak"],
    }


def _merit(outcomes: Sequence[Outcome]) -> int:
    """A wrong verdict costs more than a right one gains."""
    tally = _tally(outcomes)
    return tally["right"] - 2 * (tally["false_alarms"] + tally["missed_leaks"])
