"""`leakwise train`: validate by site, fit the final network and rule, export."""

import hashlib
import os
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from leakwise import __version__
from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import check_output
from leakwise._support.paths import FilePath
from leakwise._support.progress import Progress, silent
from leakwise.datasets.clips import Clip, load_clips
from leakwise.datasets.copies import fingerprint, grouped, site_marks
from leakwise.evaluation.figures import figures, verdict_measure, with_intervals
from leakwise.evaluation.outcomes import Outcome
from leakwise.evaluation.report import check_report_folder, qualifiers, write_report
from leakwise.model.file import Model, save_model
from leakwise.training.method import Method, make_method
from leakwise.training.networks.quantisation import quantised_if_safe
from leakwise.training.run import Run
from leakwise.training.validation import Fold, as_model, joined, validate


@dataclass(frozen=True)
class Trained:
    model: Model
    report: dict[str, Any]
    splits: list[list[Fold]]


def train(
    data: FilePath | Sequence[Clip],
    out: FilePath,
    *,
    method: str | None = None,
    config: FilePath | Mapping[str, Any] | None = None,
    other_sounds: FilePath | None = None,
    epochs: int | None = None,
    seed: int = 0,
    sample_rate: float | None = None,
    report_folder: FilePath | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Trained:
    """Train a model on labelled recordings and write it to `out`.

    `config` is a TOML settings file or its tables. `other_sounds` are labelled no-leak recordings from no pipe sensor,
    held out by category or folder. `epochs` caps every fit. Called again after a kill, it resumes from its checkpoints.
    """
    out = Path(out)
    check_output(out, force=force)
    if report_folder is not None:
        check_report_folder(Path(report_folder), force=force)
    tables = read_config(config)
    named = tables.pop("method", None)
    if method and named and method != named:
        raise LeakwiseError(f"The settings are for the {named} method, not for {method}. Drop one of the two.")
    notes = {name: str(note) for name, note in tables.pop("card", {}).items()}
    trainer = make_method(method or named or "water", tables)

    given = load_clips(data, sample_rate=sample_rate) if isinstance(data, str | os.PathLike) else data
    clips = grouped(given)
    others = load_other_sounds(other_sounds, trainer.recipe.segment_s) if other_sounds else []
    marks = [fingerprint(clip) for clip in (*clips, *others)]
    job = (trainer.recipe, trainer.settings, marks, [(c.leak, c.group, c.domain) for c in clips], epochs, seed)
    checkpoints = out.with_name(f".{out.name}.checkpoints")
    key = hashlib.sha256(repr((job, __version__)).encode()).hexdigest()[:16]
    run = Run(seed=seed, max_epochs=epochs, checkpoints=checkpoints / key, progress=progress)

    splits = validate(trainer, clips, others, run)
    judged = [joined([fold.judged(trainer) for fold in split]) for split in splits]
    sites_known = all(clip.group for clip in given)
    report = figures([heard.pipes for heard in judged]) | {
        "basis": qualifiers(sites_held_out=sites_known, simulated=any(clip.simulated for clip in clips)),
        "other_sounds": other_sound_figures([heard.others for heard in judged]),
    }
    model, weights = _final_model(trainer, clips, others, splits, run)
    card = {
        **notes,
        "leakwise": __version__,
        "simulated": all(clip.simulated for clip in clips if clip.leak),
        "trained_on": describe_clips(clips) + (f"; {len(others)} other sounds" if others else ""),
        "settings": {table: asdict(values) for table, values in trainer.settings.items()}
        | {"seed": seed, "epochs": epochs},
        "report": report,
        "fingerprints": marks,
        "sites": site_marks(given),
    }
    progress("Checking int8", 0, 1)
    model = quantised_if_safe(replace(model, card=card), [*clips, *others], trainer.store)
    model = save_model(model, weights, out, force=force)
    if report_folder is not None:
        write_report(report, [heard.pipes for heard in judged], Path(report_folder), force=force)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return Trained(model, report, splits)


def read_config(config: FilePath | Mapping[str, Any] | None) -> dict[str, Any]:
    if config is None or isinstance(config, Mapping):
        tables = dict(config or {})
    else:
        try:
            tables = tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise LeakwiseError(f"Cannot read the settings file {config} as TOML: {error}") from error
    for name, table in tables.items():
        if name != "method" and not isinstance(table, Mapping):
            raise LeakwiseError(f"The setting {name} = {table!r} belongs under a table, such as [training].")
    return tables


def load_other_sounds(data: FilePath, seconds: float) -> list[Clip]:
    """First channels, looped or cut to one length so that it tells nothing, and grouped by their class."""
    clips = load_clips(data)
    if leaks := [clip.name for clip in clips if clip.leak]:
        raise LeakwiseError(f"{leaks[0]} is labelled leak. Other sounds must all be no_leak.")
    return [
        replace(
            clip,
            samples=np.resize(clip.samples[0], (1, round(seconds * clip.sample_rate))),
            group=clip.category or Path(clip.name).parent.name,
        )
        for clip in clips
    ]


def other_sound_figures(splits: Sequence[Sequence[Outcome]]) -> dict[str, Any]:
    """The shares of judged sounds called `leak` and `unsure`."""
    judged = [[outcome for outcome in split if outcome.result.status == "ok"] for split in splits]
    measured = with_intervals(
        [
            ([o.group for o in split], verdict_measure([False] * len(split), [o.result.verdict for o in split]))
            for split in judged
        ]
    )
    return {"called_leak": measured["no_leaks_called_leak"], "unsure": measured["unsure"]} if measured else {}


def describe_clips(clips: Sequence[Clip]) -> str:
    leaks, groups = sum(clip.leak for clip in clips), len({clip.group for clip in clips})
    kind = "simulated recordings" if all(clip.simulated for clip in clips) else "recordings"
    minutes = sum(clip.duration_s for clip in clips) / 60
    return f"{len(clips)} {kind} ({leaks} leak, {len(clips) - leaks} no leak; {minutes:.1f} minutes) in {groups} groups"


def _final_model(
    method: Method, clips: Sequence[Clip], others: Sequence[Clip], splits: list[list[Fold]], run: Run
) -> tuple[Model, dict[str, Any]]:
    if method.settings["validation"].every_fold:
        network = method.fit(clips, others, replace(run, name="Final network"))
        model = as_model(method, network, clips)
        teachers = joined([fold.teachers for split in splits for fold in split])
    else:
        fold = splits[0][0]
        model, network, teachers = fold.model, fold.network, fold.teachers
    rule = method.fit_rule(teachers.pipes, teachers.others)
    return replace(model, rule=rule, architecture=asdict(method.settings["architecture"])), network.weights()
