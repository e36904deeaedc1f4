"""`leakwise adapt`: fit a model to the user's device and site from a few recordings."""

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
from leakwise.datasets.clips import Clip, load_clips, read_clip
from leakwise.datasets.copies import find_copies, fingerprint, grouped, site_marks
from leakwise.datasets.splits import group_folds
from leakwise.evaluation.figures import figures
from leakwise.evaluation.outcomes import Outcome
from leakwise.evaluation.report import qualifiers
from leakwise.model.file import Model, load_model, save_model
from leakwise.reading import LabelledRecording
from leakwise.reading.formats import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from leakwise.training.method import Method, restore
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.networks.quantisation import quantised_if_safe
from leakwise.training.rule_adaptation import suspects
from leakwise.training.run import Run
from leakwise.training.train import describe_clips
from leakwise.training.validation import as_model, hear


@dataclass(frozen=True)
class Adapted:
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
    """Adapt `model` to labelled recordings, or to no-leak recordings alone, and write it to `out`.

    A no-leak recording that sounds like a leak is named in the report, and left out unless `keep_suspects`.
    """
    check_output(Path(out), force=force)
    base = load_model(model)
    method, network = restore(base)
    run = Run(name="Adapting", seed=seed, max_epochs=epochs, progress=progress)
    given = _load(Path(data), sample_rate) if isinstance(data, str | os.PathLike) else list(data)
    own, report = _usable(base, grouped(given), keep_suspects)
    clips = method.adaptation_clips(own, run)

    before, after, findings = _check(base, method, network, clips, run)
    adapted, refitted = _adapted(base, method, network, clips, run)
    # Stretches cut from one recording, or recordings of one site, share that site.
    sites_held_out = all(clip.group for clip in given) and len({clip.group for clip in own}) > 1
    marks, old_marks = [fingerprint(clip) for clip in own], base.card.get("fingerprints", [])
    sites, old_sites = site_marks(given), base.card.get("sites", [])
    sites_held_out &= not any(find_copies(marks, old_marks)) and set(sites).isdisjoint(old_sites)
    report |= {
        "base": base.name,
        "adapted_on": describe_clips(own),
        "basis": qualifiers(sites_held_out=sites_held_out, simulated=any(clip.simulated for clip in clips)),
        "groups": len({clip.group for clip in own}),
        "heard_leaks": any(clip.leak for clip in clips),
        "before": _tally(before),
        "after": _tally(after),
        "helped": _merit(after) > _merit(before) if after else None,
        "figures": figures([after]) if after else None,
        "findings": findings,
        "gain_db": adapted.rule.usual["leak"]["floor_db"][0] - base.rule.usual["leak"]["floor_db"][0],
        "levels_db": adapted.rule.familiar.get("floor_db"),
    }
    card = base.card | {
        "simulated": base.simulated and all(clip.simulated for clip in own if clip.leak),
        "adaptation": report,
        "fingerprints": old_marks + marks,
        "sites": old_sites + sites,
    }
    adapted = replace(adapted, card=card)
    if refitted:
        adapted = quantised_if_safe(adapted, clips, method.store)
    elif card.get("precision") == "int8":  # The old graph must pass the gate again, under the new rule.
        exact = replace(adapted, network=as_model(method, network, clips).network)
        adapted = quantised_if_safe(exact, clips, method.store, candidate=base.network)
    return Adapted(save_model(adapted, (refitted or network).weights(), Path(out), force=force), report)


def _load(data: Path, sample_rate: float | None) -> list[Clip]:
    """Labelled recordings, or one bare recording of normal running."""
    if data.is_dir() or data.suffix.lower() in TEXT_SUFFIXES | WORKBOOK_SUFFIXES:
        return load_clips(data, sample_rate=sample_rate)
    return [read_clip(LabelledRecording(path=data, leak=False), sample_rate=sample_rate)]


def _usable(base: Model, clips: Sequence[Clip], keep_suspects: bool) -> tuple[list[Clip], dict[str, Any]]:
    outcomes = hear(base, clips)
    unjudged = {o.name: o.result.message for o in outcomes if o.result.status != "ok"}
    doubted = [o.name for o in suspects(base.rule, base.recipe, [o for o in outcomes if o.name not in unjudged])]
    usable = [clip for clip in clips if clip.name not in unjudged and (keep_suspects or clip.name not in doubted)]
    if all(clip.leak for clip in usable):
        causes = [f"{name}: {message}" for name, message in unjudged.items()]
        causes += [f"{name} sounds like a leak; if you are sure of it, pass --keep-suspects." for name in doubted]
        raise LeakwiseError("\n".join(["Adapting needs at least one usable no_leak recording.", *causes]))
    return usable, {"not_judged": unjudged, "suspects": doubted, "suspects_kept": keep_suspects}


def _adapted(
    base: Model, method: Method, network: LeakNetwork, clips: Sequence[Clip], run: Run
) -> tuple[Model, LeakNetwork | None]:
    refitted = method.refit(network, clips, run)
    model = replace(base, network=as_model(method, refitted, clips).network) if refitted else base
    return replace(model, rule=method.adapt_rule(base.rule, hear(model, clips))), refitted


def _check(
    base: Model, method: Method, network: LeakNetwork, clips: Sequence[Clip], run: Run
) -> tuple[list[Outcome], list[Outcome], dict[str, Any]]:
    """Judge each part of the clips by the base model, and by a model adapted on the other parts."""
    groups = [clip.group for clip in clips]
    if len(set(groups)) < 2:
        groups = [clip.name for clip in clips]
    count = min(method.adaptation_folds, len(set(groups)))
    folds = group_folds(groups, [clip.leak for clip in clips], count, run.seed)
    before, after, checked = [], [], []
    for fold in range(count):
        tested = [clip for clip, place in zip(clips, folds, strict=True) if place == fold]
        taught = [clip for clip, place in zip(clips, folds, strict=True) if place != fold]
        if tested and not all(clip.leak for clip in taught):
            model, _ = _adapted(base, method, network, taught, run.part(f"check {fold + 1} of {count}"))
            before += hear(base, tested)
            after += hear(model, tested)
            checked.append((model, tested))
    return before, after, method.adaptation_findings(checked)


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
