"""Surveys fleets put together from real recordings, morning by morning, beside the rule "6 dB up for three nights".

python bench/survey_accuracy.py DATA    # DATA holds loggers/ and ambient/, each with labels.csv. It takes some minutes.

The survey's thresholds were chosen on seeds 0 to 5. The default seeds chose nothing, but use the same recordings.
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from leakwise import survey
from put_together_fleets import LEAKS_DB, NIGHTS, SETTLING_NIGHTS, Sounds, day, put_together

WITHIN_NIGHTS = 5


def survey_alarms(fleet):
    """By site, the nights after which that morning's survey had it in alarm; and the last survey."""
    alarms = defaultdict(set)
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch) / "sites.csv"
        with open(table, "w", newline="") as file:
            csv.writer(file).writerows(fleet.table)
        for tonight in range(SETTLING_NIGHTS, NIGHTS):
            found = survey((row for night, _, row in fleet.rows if night <= tonight), sites=table, as_of=day(tonight))
            for site in found.sites:
                if site.status == "alarm":
                    alarms[site.site].add(tonight)
    return alarms, found


def plain_alarms(fleet):
    """The floor is 6 dB over the median of the logger's first 12 nights at the site, three nights running."""
    floors = defaultdict(list)
    alarms = defaultdict(set)
    for night, site, row in fleet.rows:
        if row["floor_db"] is not None:
            heard = floors[site, row["path"].partition("/")[0]]
            heard.append(row["floor_db"])
            if night >= SETTLING_NIGHTS and len(heard) > 3 and min(heard[-3:]) >= np.median(heard[:-3][:12]) + 6:
                alarms[site].add(night)
    return alarms


def outcomes(fleet, alarms):
    """Pairs of a row of the table and whether one site counts in it."""
    for site, truth in fleet.truth.items():
        nights = alarms[site]
        background = "restless" if truth.is_restless else "steady"
        if truth.story not in ("leak", "repaired"):
            yield "2 sound sites that ever alarm", bool(nights)
            yield f"2 sound sites that ever alarm: {background}", bool(nights)
            yield f"2 sound sites that ever alarm: story {truth.story}", bool(nights)
            continue
        is_found = any(truth.start <= night < truth.start + WITHIN_NIGHTS for night in nights)
        yield f"1 new leaks in alarm within five nights: {truth.leak_db:2} dB over the background", is_found
        if truth.leak_db >= LEAKS_DB[1]:
            yield "1 new leaks in alarm within five nights, 3 dB or more", is_found
            yield f"1 new leaks in alarm within five nights, 3 dB or more: {background}", is_found
        if is_found and truth.story == "leak":
            yield "3 of those found, still in alarm at the end", NIGHTS - 1 in nights
        elif is_found:
            yield "3 of those found and repaired, out of alarm at the end", NIGHTS - 1 not in nights


def share(hits):
    interval = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)} of {len(hits)}, {np.mean(hits):.1%} ({interval.low:.1%} to {interval.high:.1%})"


def compare(fleets):
    table = defaultdict(lambda: {"survey": [], "plain": []})
    for fleet in fleets:
        alarms, last = survey_alarms(fleet)
        for rule, found in (("survey", alarms), ("plain", plain_alarms(fleet))):
            for row, hit in outcomes(fleet, found):
                table[row][rule].append(hit)
        fallen = [last[site] for site, truth in fleet.truth.items() if truth.story == "fallen"]
        table["4 fallen loggers listed as not listening"]["survey"] += [
            site.logger_state == "not_listening" for site in fallen
        ]
    print("| put-together fleets; 95% intervals | survey | 6 dB rule |\n|---|---|---|")
    for row, hits in sorted(table.items()):
        print(f"| {row[2:]} | {' | '.join(share(each) if each else '' for each in hits.values())} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sites", type=int, default=150)
    parser.add_argument("--fleets", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    sounds = Sounds(arguments.data / "loggers", arguments.data / "ambient")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.fleets)
    compare(put_together(sounds, arguments.sites, seed) for seed in seeds)


if __name__ == "__main__":
    main()
