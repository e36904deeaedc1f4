"""Times `leakwise survey` on a large fleet.

python bench/survey_scale.py                  # made-up results tables: 1,000 sites by 30 nights, and by 365
python bench/survey_scale.py --loggers DIR    # also real recordings: a first survey, and the next morning's
"""

import argparse
import csv
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from leakwise.detection.spectrum import QuietSpectrum
from leakwise.reading import read_labels

LEAKING_EVERY = 20  # One site in so many springs a leak.


def name(site, night):
    return f"{site:05}/{date(2024, 3, 2) + timedelta(days=night):%Y%m%d}_0200.wav"


def write_sites(path, sites):
    rows = [[site, f"Chamber {site}", 22.3 + site // 40 / 500, 114.1 + site % 40 / 500] for site in range(sites)]
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([["logger", "site", "latitude", "longitude"], *rows])


def write_results(path, sites, nights):
    random = np.random.default_rng(0)
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "status", "verdict", "probability", "model", "floor_db", "quiet_spectrum"])
        for site in range(sites):
            levels = random.normal(-60, 4, 15) + random.normal(0, 1, (nights, 15)) + random.normal(0, 1, (nights, 1))
            if site % LEAKING_EVERY == 0:
                levels[random.integers(nights) :] += 12
            for night, bands in enumerate(levels.tolist()):
                spectrum = QuietSpectrum("water", (60, 1800), tuple(bands), 5)
                floor_db = round(spectrum.floor_db, 2)
                writer.writerow([name(site, night), "ok", "unsure", 0.5, "made-up", floor_db, spectrum.to_text()])


def link_recordings(sources, archive, sites, nights):
    """Each site repeats one real recording, and a leaking site changes to a real leak on night 20."""
    for site in range(sites):
        for night in nights:
            recordings = sources[site % LEAKING_EVERY == 0 and night >= 20]
            path = archive / name(site, night)
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(recordings[site % len(recordings)], path)


def measure(label, *arguments):
    """A whole command, start-up included. The memory is its main process's peak."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "leakwise", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{label}: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB", flush=True)


def from_tables(folder, sites, nights):
    for count in nights:
        write_results(folder / "table.csv", sites, count)
        out = folder / f"out-{count}"
        label = f"{sites:,} sites by {count} nights, from a table"
        measure(label, "survey", folder / "table.csv", "--sites", folder / "loggers.csv", "--out", out)
        print(f"  report.html: {(out / 'report.html').stat().st_size / 1e6:.1f} MB")


def from_recordings(folder, loggers, sites, nights):
    sources = {True: [], False: []}
    for number, each in enumerate(read_labels(loggers)):
        sources[each.leak].append(shutil.copy(each.path, folder / f"source-{number}"))
    command = "survey", folder / "archive", "--sites", folder / "loggers.csv", "--out", folder / "out"
    link_recordings(sources, folder / "archive", sites, range(nights))
    measure(f"{sites:,} sites by {nights} nights, scoring included", *command)
    link_recordings(sources, folder / "archive", sites, [nights])
    measure("the next morning", *command)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--loggers", type=Path, help="a folder of recordings with labels.csv")
    parser.add_argument("--sites", type=int, default=1000)
    parser.add_argument("--nights", type=int, nargs="+", default=[30, 365])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_sites(folder / "loggers.csv", arguments.sites)
        from_tables(folder, arguments.sites, arguments.nights)
        if arguments.loggers:
            from_recordings(folder, arguments.loggers, arguments.sites, arguments.nights[0])


if __name__ == "__main__":
    main()
