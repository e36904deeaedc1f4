"""Rebuild the shipped water model, and print every figure of its card.

    python bench/water_accuracy.py ../shared/data --out build/water.onnx

It makes the `train` call that the card states, then asks the same folds further questions.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from leakwise._support.logistic import sigmoid
from leakwise._support.progress import progress_bar
from leakwise.datasets.clips import Clip, load_clips
from leakwise.datasets.copies import grouped
from leakwise.detection.stream import score_recording
from leakwise.evaluation.figures import figures
from leakwise.evaluation.outcomes import Outcome
from leakwise.evaluation.report import report_text, show
from leakwise.model.file import Model
from leakwise.training.method import Method, make_method
from leakwise.training.train import Trained, load_other_sounds, other_sound_figures, read_config, train
from leakwise.training.validation import Fold, Heard, hear, joined
from plain_rules import RULES, judged_by, plain_measures

CONFIG = Path(__file__).parents[1] / "models" / "water.toml"
SEED = 1000  # Its splits played no part in designing the model.
QUIET_S = 3
HOURS_FOR_EACH_SITE = 1


def method_with(**rule: object) -> Method:
    tables = {name: table for name, table in read_config(CONFIG).items() if name not in ("method", "card")}
    return make_method("water", tables | {"rule": tables.get("rule", {}) | rule})


def network_alone(fold: Fold) -> Heard:
    """The median window score, cut at 0.5."""

    def judged(outcome: Outcome) -> Outcome:
        if outcome.result.status != "ok":
            return outcome
        p = float(sigmoid(np.mean([s.evidence["network"] for s in outcome.result.channels[0].segments])))
        return replace(
            outcome, result=replace(outcome.result, probability=p, verdict="leak" if p >= 0.5 else "no_leak")
        )

    return Heard([judged(o) for o in fold.tested.pipes], [judged(o) for o in fold.tested.others])


def comparison(trained: Trained, clips: Sequence[Clip], others: Sequence[Clip]) -> None:
    measures = {clip.name: plain_measures(clip) for clip in (*clips, *others)}

    def plain(rule: str, sureness: float = 0.5) -> Callable[[Fold], Heard]:
        def judge(fold: Fold) -> Heard:
            parts = fold.tested.pipes, [o for o in fold.tested.others if o.result.status == "ok"]
            return Heard(*(judged_by(rule, measures, part, fold.teachers.pipes, sureness) for part in parts))

        return judge

    both, evidence = method_with(), method_with(leave_out=["network"])
    judges = {
        "**evidence and network (shipped)**": lambda fold: fold.judged(both),
        "evidence alone": lambda fold: fold.judged(evidence),
        "network alone": network_alone,
        **{f"plain: {rule}": plain(rule) for rule in RULES},
        "the last, needing the shipped model's sureness": plain(list(RULES)[-1], trained.model.rule.leak_above),
    }
    print("| | AUC | decided | right when decided | everyday: `leak` | everyday: `unsure` |\n" + "|---" * 6 + "|")
    for name, judge in judges.items():
        heard = [joined([judge(fold) for fold in split]) for split in trained.splits]
        pipes, sounds = figures([h.pipes for h in heard]), other_sound_figures([h.others for h in heard])
        row = [pipes["model"]["auc"], pipes["verdicts"]["decided"], pipes["verdicts"]["right_when_decided"]]
        print(f"| {name} | " + " | ".join(map(show, [*row, sounds["called_leak"], sounds["unsure"]])) + " |")


def ambient(model: Model, data: Path) -> None:
    clips = [replace(clip, samples=clip.samples[:1]) for clip in load_clips(data / "ambient")]
    outcomes = hear(model, clips)
    for title, chosen in {
        "ambient": outcomes,
        "ambient, water": [o for o in outcomes if o.category == "water"],
    }.items():
        verdicts = [outcome.result.verdict for outcome in chosen]
        counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in ("leak", "unsure", "no_leak"))
        print(f"{title}: {counts} of {len(chosen)}; called leak {show(other_sound_figures([chosen])['called_leak'])}")
    print("  called leak:", [Path(o.name).name for o in outcomes if o.result.verdict == "leak"])


def other_gains(model: Model, clips: Sequence[Clip]) -> None:
    """The final model has heard these loggers, so this shows only what gain does."""
    for gain in (0.05, 1, 4):
        outcomes = hear(model, [replace(clip, samples=clip.samples * np.float32(gain)) for clip in clips])
        print(f"gain {gain}: {figures([outcomes])['confusion']}")


def quietest(clip: Clip) -> Clip:
    size, step = round(QUIET_S * clip.sample_rate), round(clip.sample_rate / 4)
    stretches = np.lib.stride_tricks.sliding_window_view(clip.samples[0], size)[::step]
    return replace(clip, samples=stretches[stretches.std(axis=1).argmin()][None])


def long_sound(clips: Sequence[Clip], seed: int) -> np.ndarray:
    """A site's recordings, from random starts and in random order, end to end."""
    rng, parts = np.random.default_rng(seed), []
    while sum(map(len, parts)) < HOURS_FOR_EACH_SITE * 3600 * clips[0].sample_rate:
        samples = clips[rng.integers(len(clips))].samples[0]
        parts.append(samples[rng.integers(len(samples) // 2) :] - samples.mean())
    return np.concatenate(parts)


def without_leaks(trained: Trained, clips: Sequence[Clip]) -> None:
    """Each no-leak site, judged by the model of the fold that left it out."""
    method, quiet, alarms = method_with(), [], {}
    for split in trained.splits:
        quiet.append([])
        for fold in split:
            model = replace(fold.model, rule=method.fit_rule(fold.teachers.pipes, fold.teachers.others))
            sites = {outcome.group for outcome in fold.tested.pipes if not outcome.leak}
            for site in sorted(sites):
                own = [clip for clip in clips if clip.group == site and not clip.leak]
                quiet[-1] += hear(model, [quietest(clip) for clip in own])
                result = score_recording(model, long_sound(own, len(quiet)), own[0].sample_rate)
                alarms.setdefault(site, []).append(len(result.events) / HOURS_FOR_EACH_SITE)
    shares = other_sound_figures(quiet)
    called = np.mean([sum(outcome.result.verdict == "leak" for outcome in split) for split in quiet])
    print(f"quietest {QUIET_S} s of {len(quiet[0])} no-leak loggers: {called:.1f} called leak,", end=" ")
    print(f"{show(shares['called_leak'])}; unsure {show(shares['unsure'])}")
    rates = {site: round(float(np.mean(counts)), 2) for site, counts in alarms.items()}
    print(f"false alarms an hour, in spliced recordings: {np.mean(list(rates.values())):.2f}; by site {rates}")


def print_card(trained: Trained, data: Path) -> None:
    clips = grouped(load_clips(data / "loggers"))
    print(report_text(trained.report), trained.model.rule, trained.model.card["int8_gate"], sep="\n\n", end="\n\n")
    comparison(trained, clips, load_other_sounds(data / "everyday", trained.model.recipe.segment_s))
    ambient(trained.model, data)
    other_gains(trained.model, clips)
    without_leaks(trained, clips)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds loggers, everyday and ambient")
    parser.add_argument("--out", type=Path, required=True, help="the model file to write")
    arguments = parser.parse_args()
    with progress_bar() as progress:
        loggers, everyday = arguments.data / "loggers", arguments.data / "everyday"
        result = train(loggers, arguments.out, config=CONFIG, other_sounds=everyday, seed=SEED, progress=progress)
    print_card(result, arguments.data)
