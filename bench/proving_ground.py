"""One table of how both methods' verdicts stand up to other days, other places, recorders' faults and nuisances.

    python bench/proving_ground.py DATA [--only 'pump|siren']

Figures are percentages of a row's trials, with 95% intervals over sites. `unsure` includes having no verdict.
`reversed` is the share whose verdict was right, and became the opposite one under the row's condition.
A second table says what happens with each guard removed.
"""

import argparse
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

import spoiling
import water_folds
from leakwise import Clip, Detector, Result
from leakwise.datasets.clips import load_clips
from leakwise.evaluation.figures import share, with_intervals
from spoiling import Spoiler
from trials import Judges, Trial, ultrasonic_trials, water_trials

AS_RECORDED = "as recorded"
_DAYS = "the same day", "another day", "that day and another"
_SPOILED_AGAINST = {
    "water": (*(f"its place, {days}" for days in _DAYS), "its make", "nothing"),
    "ultrasonic": ("its place", "nothing", "its place, a simulated plant", "nothing, a simulated plant"),
}
_SPOILED = {"water": 250, "ultrasonic": 100}  # Trials of each condition, baseline and label. Recordings may recur.
_STEADY_AND_BROAD = {"rain", "sea_waves", "helicopter", "chainsaw", "fire_crackling"}  # Classes of everyday sound.


class Row(NamedTuple):
    method: str
    condition: str
    against: str
    spoiler: Spoiler | None
    trials: list[Trial]


class Answer(NamedTuple):
    group: str
    leak: bool
    verdict: str
    was_right: bool  # Before it was spoiled.
    plain: str
    without_guard: dict[str, str]  # For each guard that withheld a verdict, the verdict without it.

    def is_wrong(self, verdict: str) -> bool:
        return verdict == ("no_leak" if self.leak else "leak")


def all_rows(options: argparse.Namespace) -> Iterator[Row]:
    everyday = load_clips(options.data / "everyday")
    is_broad = [Path(clip.name).parent.name in _STEADY_AND_BROAD for clip in everyday]
    recorded = {
        "animals, voices and clocks": [clip for clip, broad in zip(everyday, is_broad, strict=True) if not broad],
        "rain, surf, fire and machines": [clip for clip, broad in zip(everyday, is_broad, strict=True) if broad],
    }
    recorded["rain, surf, fire and machines"] += load_clips(options.data / "ambient")
    if options.method != "ultrasonic":
        folds = [fold for split in water_folds.trained_folds(options).splits for fold in split]
        spoilers = spoiling.WATER | {name: spoiling.recorded(clips) for name, clips in recorded.items()}
        yield from rows_of("water", water_trials(folds), spoilers)
    if options.method != "water":
        detector = Detector("ultrasonic-fast" if options.fast else "ultrasonic")
        trials = ultrasonic_trials(detector, load_clips(options.data / "ultrasound"))
        yield from rows_of("ultrasonic", trials, spoiling.ULTRASONIC)


def rows_of(method: str, trials: dict[str, list[Trial]], spoilers: dict[str, Spoiler]) -> Iterator[Row]:
    yield from (Row(method, AS_RECORDED, against, None, own) for against, own in trials.items())
    for condition, spoiler in spoilers.items():
        for against in _SPOILED_AGAINST[method]:
            yield Row(method, condition, against, spoiler, some(trials[against], _SPOILED[method]))


def some(trials: list[Trial], count: int) -> list[Trial]:
    order = np.random.default_rng(0).permutation(len(trials))
    by_label = [[trials[index] for index in order if trials[index][1].leak == leak] for leak in (True, False)]
    return [trial for own in by_label for trial in islice(cycle(own), count)]


def scored(judges: Judges, clip: Clip, detector: Detector | None = None) -> Result:
    return (detector or judges.detector).score(clip.samples, clip.sample_rate, baseline=judges.baseline)


@cache
def without(detector: Detector, guard: str) -> Detector:
    rule = detector.model.rule
    dropped = {verdict: [*rule["dropped"].get(verdict, ()), guard] for verdict in ("leak", "no_leak")}
    return Detector(replace(detector.model, rule=rule | {"dropped": dropped}))


def answers(row: Row) -> list[Answer]:
    rng = np.random.default_rng(zlib.crc32(row.condition.encode()))
    found = []
    for judges, clip in row.trials:
        was_right = False
        if row.spoiler:
            was_right = scored(judges, clip).verdict == ("leak" if clip.leak else "no_leak")
            clip = replace(clip, samples=row.spoiler(clip.samples, clip.sample_rate, rng).astype(np.float32))
        result = scored(judges, clip)
        doubts = {segment.doubt_code for channel in result.channels for segment in channel.segments}
        guards = doubts & {guard.name for guard in judges.detector.recipe.guards}
        unguarded = {name: scored(judges, clip, without(judges.detector, name)).verdict for name in guards}
        found.append(
            Answer(clip.group, clip.leak, result.verdict or "unsure", was_right, judges.plain(clip), unguarded)
        )
    return found


def answers_of(index: int) -> list[Answer]:
    return answers(ROWS[index])


def percent(found: Sequence[Answer], holds: Sequence[bool], *, interval: bool) -> str:
    text = f"{100 * np.mean(holds):.1f}".removesuffix(".0")
    if not interval or len(set(holds)) == 1:
        return text
    part, whole = np.array(holds), np.ones(len(holds))
    figure = with_intervals([([a.group for a in found], lambda weights: {"": share(weights, part, whole)})])[""]
    return text if figure["low"] is None else f"{text} ({100 * figure['low']:.0f}-{100 * figure['high']:.0f})"


def lines(row: Row, found: Sequence[Answer]) -> Iterator[list[str]]:
    parts = {"with": [a for a in found if a.leak], "without": [a for a in found if not a.leak]}
    if not row.spoiler and all(parts.values()):
        parts["either"] = list(found)
    for name, part in parts.items():
        if not part:
            continue
        cells = [row.method, row.condition, row.against, name, str(len(part))]
        for verdicts in ([a.verdict for a in part], [a.plain for a in part]):
            for verdict in ("leak", "no_leak", "unsure"):
                cells.append(percent(part, [said == verdict for said in verdicts], interval=not row.spoiler))
            cells.append(percent(part, list(map(Answer.is_wrong, part, verdicts, strict=True)), interval=True))
        is_reversed = [a.was_right and a.is_wrong(a.verdict) for a in part]
        yield [*cells[:9], percent(part, is_reversed, interval=False) if row.spoiler else "", *cells[9:]]


def guard_lines(table: Sequence[tuple[Row, Sequence[Answer]]]) -> Iterator[list[str]]:
    prevented, cost, worst = defaultdict(int), defaultdict(int), defaultdict(lambda: (0.0, ""))
    for row, found in table:
        for guard in {name for answer in found for name in answer.without_guard}:
            key = row.method, guard
            changed = [a for a in found if a.without_guard.get(guard, a.verdict) != a.verdict]
            wrong = sum(a.is_wrong(a.without_guard[guard]) for a in changed)
            prevented[key] += wrong
            cost[key] += 0 if row.spoiler else len(changed) - wrong
            worst[key] = max(worst[key], (100 * wrong / len(found), f"{row.condition}, against {row.against}"))
    for key in sorted(prevented):
        yield [*key, str(prevented[key]), str(cost[key]), f"{worst[key][1]}: {worst[key][0]:.0f}% more wrong"]


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for cells in (headings, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(map(str.ljust, cells, widths, strict=True)) + " |")
    print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    water_folds.add_options(parser)
    parser.add_argument("--method", choices=list(_SPOILED_AGAINST), help="by default, both")
    parser.add_argument("--only", default="", metavar="PATTERN", help="the conditions to run, as a regular expression")
    given = parser.parse_args()
    ROWS = [row for row in all_rows(given) if re.search(given.only, row.condition)]
    with get_context("fork").Pool() as pool:
        table = list(zip(ROWS, pool.map(answers_of, range(len(ROWS)), chunksize=1), strict=True))
    print("The loggers and recorders are real. Faults, mixtures, jets and plants are simulated.\n")
    shares = ["found", "cleared", "unsure", "wrong"]
    headings = ["method", "condition", "judged against", "leak", "trials", *shares, "reversed"]
    print_table(headings + [f"plain: {name}" for name in shares], [line for pair in table for line in lines(*pair)])
    headings = ["method", "without the guard", "more wrong verdicts", "more right ones, as recorded", "most of all"]
    print_table(headings, list(guard_lines(table)))
