"""Reading a table of samples, against `np.loadtxt` on the same file.

    python bench/sample_tables.py [--rows 1000000] [--repeats 3]

Times are of the processor. The ratio is loadtxt's time over ours, so more is better.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import leakwise
from leakwise.reading import fast_numbers

RATE = 4096
FORMS = {  # Whether it has times, its channels, its separator and its format of numbers.
    "time and one channel": (True, 1, ",", "%.6f"),
    "time and four channels, tabs": (True, 4, "\t", "%.6f"),
    "one column": (False, 1, ",", "%.6f"),
    "aligned with spaces": (True, 1, " ", "%12.6f"),
}


def best_seconds(work: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(
        "| table | np.loadtxt, s | leakwise, s | first call, s | ratio | ratio without pyarrow |\n" + "|---" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "samples.csv")
        for form, (has_times, channels, separator, number_format) in FORMS.items():
            columns = list(np.random.default_rng(0).normal(0, 0.1, (channels, arguments.rows)))
            headings = [f"Ch{channel}" for channel in range(channels)]
            if has_times:
                columns, headings = [np.arange(arguments.rows) / RATE, *columns], ["time_s", *headings]
            np.savetxt(
                path, np.transpose(columns), number_format, separator, header=separator.join(headings), comments=""
            )
            ours = partial(leakwise.read, path, sample_rate=RATE)
            theirs = partial(np.loadtxt, path, delimiter=separator.strip(" ") or None, skiprows=1, ndmin=2)
            first_s = best_seconds(ours, 1)
            np.testing.assert_array_equal(ours().samples, theirs().T[-channels:].astype(np.float32))
            theirs_s, ours_s = (best_seconds(work, arguments.repeats) for work in (theirs, ours))
            with mock.patch.object(fast_numbers, "_has_pyarrow", return_value=False):
                plain_s = best_seconds(ours, arguments.repeats)
            ratios = f"{theirs_s / ours_s:.2f} | {theirs_s / plain_s:.2f}"
            print(f"| {form} | {theirs_s:.3f} | {ours_s:.3f} | {first_s:.3f} | {ratios} |")


if __name__ == "__main__":
    main()
