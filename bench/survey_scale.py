"""Times `leakwise survey` against `leakwise score` on a fleet built from real recordings, and weighs the report.

python bench/survey_scale.py ../shared/data/loggers                  # 1,000 sites by 30 nights
python bench/survey_scale.py ../shared/data/loggers --size-only      # made-up results: no scoring, no timing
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
from statistics import median

import numpy as np

from leakwise.field.survey import survey
from leakwise.reading import read_labels


def build_fleet(loggers, folder, sites, nights):
    """Hard links to the recordings; one site in twenty springs a leak. Returns each link's path and its label."""
    random = np.random.default_rng(0)
    sources = {True: [], False: []}
    for number, each in enumerate(read_labels(loggers / "labels.csv")):
        sources[each.leak].append(shutil.copy(each.path, folder / f"source-{number}"))
    files = []
    with open(folder / "loggers.csv", "w", newline="") as table:
        writer = csv.writer(table)
        writer.writerow(["logger", "site", "latitude", "longitude"])
        for site in range(sites):
            writer.writerow([site, f"Chamber {site}", 22.3 + site // 40 / 500, 114.1 + site % 40 / 500])
            (place := folder / "archive" / f"{site:05}").mkdir(parents=True)
            onset = random.integers(nights) if site % 20 == 0 else nights
            sounds = {leak: random.choice(paths) for leak, paths in sources.items()}
            for night in range(nights):
                path = place / f"{date(2024, 3, 1) + timedelta(days=night):%Y%m%d}_0200.wav"
                leak = bool(night >= onset)
                os.link(sounds[leak], path)
                files.append((path, leak))
    return files


def made_up_rows(files):
    random = np.random.default_rng(0)
    for path, leak in files:
        yield {
            "path": str(path),
            "status": "ok",
            "verdict": "unsure" if random.random() < 0.25 else "leak" if leak else "no_leak",
            "probability": 0.9 if leak else 0.2,
            "floor_db": random.normal(-35 if leak else -55, 1.5),
            "spread_db": 2.0,
        }


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "leakwise", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def compare(folder, jobs, repeats):
    """Whole commands, start-up included, each into a fresh output so that nothing is reused."""
    archive, workers = folder / "archive", ["--jobs", jobs] if jobs else []
    seconds("score", next(archive.iterdir()))  # Fills Numba's cache for both.
    scoring, surveying = [], []
    for run in range(repeats):
        scoring.append(seconds("score", archive, "--out", folder / f"scores-{run}.csv", *workers))
        shutil.rmtree(folder / "out", ignore_errors=True)
        surveying.append(
            seconds("survey", archive, "--out", folder / "out", "--sites", folder / "loggers.csv", *workers)
        )
    for name, times in (("score", scoring), ("survey, scoring included", surveying)):
        print(f"{name}: median {median(times):.1f} s ({min(times):.1f} to {max(times):.1f})")
    print(f"ratio: {median(surveying) / median(scoring):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("loggers", type=Path, help="a folder of recordings with labels.csv")
    parser.add_argument("--sites", type=int, default=1000)
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--jobs", type=int, help="workers for both commands; by default, all allowed cores")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--size-only", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FILE", help="copy the report here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = build_fleet(arguments.loggers, folder, arguments.sites, arguments.nights)
        print(f"{arguments.sites:,} sites by {arguments.nights} nights")
        if arguments.size_only:
            survey(made_up_rows(files), folder / "out", sites=folder / "loggers.csv")
        else:
            compare(folder, arguments.jobs, arguments.repeats)
        report = folder / "out" / "report.html"
        print(f"report.html: {report.stat().st_size / 1e6:.1f} MB")
        if arguments.keep:
            shutil.copy(report, arguments.keep)


if __name__ == "__main__":
    main()
