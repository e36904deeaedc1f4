"""The headline cases under pytest-benchmark, for comparing one commit with another: `pytest bench`."""

import pytest

from run import case_makers, use_one_thread

use_one_thread()


@pytest.mark.parametrize(
    "make", [make for _, make in case_makers(["headline"], [])], ids=lambda make: f"{make.func.__name__}{make.args[:3]}"
)
def test_leakwise(benchmark, make):
    from harness import OURS, check

    case = make()
    check(case, OURS, case.ours())
    benchmark(case.ours)
