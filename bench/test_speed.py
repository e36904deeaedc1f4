"""The headline cases under pytest-benchmark, for comparing one commit with another: `pytest bench`."""

import pytest

from run import job_name, jobs, use_one_thread

use_one_thread()


@pytest.mark.parametrize("make", [make for _, make in jobs(["paths", "kernels"], [])], ids=job_name)
def test_leakwise(benchmark, make):
    from harness import OURS, Skipped, check

    try:
        case = make()
    except Skipped as reason:
        pytest.skip(str(reason))
    check(case, OURS, case.ours())
    benchmark(case.ours)
