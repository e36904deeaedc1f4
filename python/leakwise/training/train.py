"""`leakwise train`: validate by site, fit the final network and rule, export."""

import hashlib
import os
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from leakwise import __version__
from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import check_output
from leakwise._support.paths import FilePath
from leakwise._support.progress import Progress, silent
from leakwise.datasets.clips import Clip, describe_clips, load_clips
from leakwise.datasets.copies import fingerprint, grouped, site_marks
from leakwise.datasets.splits import usable_folds
from leakwise.detection.detector import DEFAULT_MODEL
from leakwise.evaluation.figures import figures, other_sound_figures, verdict_figures
from leakwise.evaluation.report import check_report_folder, qualifiers, write_report
from leakwise.model.file import Model, save_model
from leakwise.recipes.base import Recipe
from leakwise.training.methods import make_method
from leakwise.training.run import Run
from leakwise.training.trials import Trials, with_rule

if TYPE_CHECKING:  # These load torch, whose absence `train` must be able to explain.
    from leakwise.training.method import Method
    from leakwise.training.networks.base import LeakNetwork
    from leakwise.training.validation import Fold


@dataclass(frozen=True)
class Trained:
    """What `train` returns.

    Attributes
    ----------
    model : Model
        As it was written.
    report : dict
        The figures at sites left out, laid out as those of `evaluate`.
    splits : list
        For each split its folds: the recordings tested, and the model that had not heard them.

    Examples
    --------
    >>> [field for field in Trained.__dataclass_fields__]
    ['model', 'report', 'splits']
    """

    model: Model
    report: dict[str, Any]
    splits: "list[list[Fold]]"  # noqa: UP037 - `inspect.signature` would look for Fold, whose module needs torch.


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
    """Train a model on labelled recordings, and measure it at sites left out. After a kill, the same call resumes.

    Parameters
    ----------
    data : path or sequence of Clip
        A label table or labelled folders, with three or more sites of each label.
    out : path
        The .onnx file to write. It holds the baseline of the no-leak recordings.
    method : "water" or "ultrasonic", optional
        By default that of the settings, else water.
    config : path or mapping, optional
        A TOML settings file, or its tables.
    other_sounds : path, optional
        No-leak recordings from no pipe sensor, as further negatives. They are held out by category or folder.
    epochs, seed : int
        A cap on every fit, and the random seed.
    sample_rate : float, optional
        For files that hold none.
    report_folder : path, optional
        Where to write the figures and their plots.
    force : bool
        Replace existing files.
    progress : callable
        Called with the task in hand, the steps done and the steps in all.

    Returns
    -------
    Trained

    Examples
    --------
    >>> import tempfile, leakwise
    >>> clips = list(leakwise.simulate_water(6, seconds=2))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     trained = train(clips, f"{folder}/mine.onnx", epochs=1)
    >>> trained.report["basis"]
    'sites held out, simulated'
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
    trainer = make_method(method or named or DEFAULT_MODEL, tables)
    from leakwise.training.networks.quantisation import quantised_if_safe
    from leakwise.training.validation import validate

    given = load_clips(data, sample_rate=sample_rate) if isinstance(data, str | os.PathLike) else data
    clips = grouped(given)
    _check_lengths([clip for clip in clips if trainer.tested(clip)], trainer.recipe)
    others = load_other_sounds(other_sounds, trainer.recipe.segment_s) if other_sounds else []
    checkpoints = out.with_name(f".{out.name}.checkpoints")
    key = _job_key([*clips, *others], (trainer.recipe, trainer.settings, epochs, seed))
    run = Run(seed=seed, max_epochs=epochs, checkpoints=checkpoints / key, progress=progress)

    splits = validate(trainer, clips, others, run)
    tested = [Trials.join(fold.tested(trainer) for fold in split) for split in splits]
    with_baseline = [trials.with_baseline for trials in tested]
    sites_known = all(clip.group for clip in given)
    report = figures(with_baseline) | {
        "basis": qualifiers(sites_held_out=sites_known, simulated=any(clip.simulated for clip in clips)),
        "other_sounds": other_sound_figures([trials.other_sounds for trials in tested]),
        "unknown_gain": verdict_figures([trials.unknown_gain for trials in tested]),
        "other_sounds_unknown_gain": other_sound_figures([trials.other_sounds_unknown_gain for trials in tested]),
    }
    model, network = _final_model(trainer, clips, others, splits, run)
    card = {
        **notes,
        "leakwise": __version__,
        "simulated": all(clip.simulated for clip in clips if clip.leak),
        "trained_on": describe_clips(clips) + (f"; {len(others)} other sounds" if others else ""),
        "settings": {table: asdict(values) for table, values in trainer.settings.items()}
        | {"seed": seed, "epochs": epochs},
        "report": report,
        "fingerprints": [fingerprint(clip) for clip in (*clips, *others)],
        "sites": site_marks(given),
    }
    progress("Checking int8", 0, 1)
    model = quantised_if_safe(replace(model, card=card), network, [*clips, *others], trainer.store)
    model = save_model(model, network.weights(), out, force=force)
    if report_folder is not None:
        write_report(report, with_baseline, Path(report_folder), force=force)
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


def _check_lengths(clips: Sequence[Clip], recipe: Recipe) -> None:
    """Learn now, not after the work, that too few recordings can get a verdict."""
    long_enough = [clip for clip in clips if clip.duration_s >= recipe.min_valid_windows * recipe.window_s]
    try:
        usable_folds([clip.group for clip in long_enough], [clip.leak for clip in long_enough], 3, least=3)
    except LeakwiseError as error:
        if len(long_enough) == len(clips):
            raise
        raise LeakwiseError(
            f"{len(clips) - len(long_enough)} of the {len(clips)} recordings are shorter than the "
            f"{recipe.min_valid_s:g} s that a verdict needs. Give longer ones, or lower [recipe] min_valid_s."
        ) from error


def _job_key(clips: Sequence[Clip], settings: object) -> str:
    """Checkpoints serve only the very same sound, labels and settings."""
    digest = hashlib.sha256(repr((settings, __version__)).encode())
    for clip in clips:
        labels = clip.leak, clip.group, clip.domain, clip.sample_rate, clip.samples.shape
        digest.update(ascii(labels).encode())
        digest.update(np.ascontiguousarray(clip.samples).data)
    return digest.hexdigest()[:16]


def _final_model(
    method: Method, clips: Sequence[Clip], others: Sequence[Clip], splits: list[list[Fold]], run: Run
) -> tuple[Model, LeakNetwork]:
    if method.settings["validation"].every_fold:
        network = method.fit(clips, others, replace(run, name="Final network"))
        trials = Trials.join(fold.rule_trials for split in splits for fold in split)
        model = with_rule(method.as_model(network, clips), method.fit_rule(trials))
    else:
        model, network = splits[0][0].model, splits[0][0].network
    return replace(model, architecture=asdict(method.settings["architecture"])), network
