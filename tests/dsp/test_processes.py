"""Threads, forks, Numba's cache and the choice of instruction set."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leakwise import dsp
from leakwise.dsp import core

PRELUDE = "import os, sys; import numpy as np; from leakwise import dsp; x = np.sin(np.arange(4000.0) ** 2)\n"


def start(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + code],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0, output
    return output


def test_threads_share_plans_but_not_scratch(noise):
    def work(x):
        return dsp.water_inputs(x, band=(20, 1800))[1], dsp.fft_weight(x, 1e5), dsp.resample(x, 4096, 8000, 1800)

    batches = list(noise(16, 24, 4000))
    with ThreadPoolExecutor(4) as pool:
        for x, results in zip(batches, list(pool.map(work, batches)), strict=True):
            for together, alone in zip(results, work(x), strict=True):
                assert_array_equal(together, alone)


def test_the_plan_cache_is_bounded():
    for n in range(100, 300):
        dsp.fft_weight(np.zeros(n), 1e5)
    assert core._short_plans.cache_info().currsize == 64


def test_an_unknown_instruction_set_lists_the_usable_ones():
    output, _ = start("dsp.detrend(x)", LEAKWISE_ISA="mmx").communicate()
    assert "LeakwiseError: LEAKWISE_ISA='mmx'" in output
    assert ", ".join(dsp.instruction_sets()) in output


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads through /proc")
def test_the_life_of_a_process():
    code = """
import scipy.linalg  # Numba loads it, and with it a BLAS that starts threads of its own.
threads = len(os.listdir("/proc/self/task"))
dsp.sliding_rms(x, 10), dsp.mfcc(x, 8000), dsp.fft_weight(x, 1e5), dsp.resample(x, 4096, 8000)
assert "numba" not in sys.modules
from leakwise.dsp.statistics import fill_statistics
assert not fill_statistics.signatures
dsp.warm_up()
for form in (x, x[::-2], x.astype(np.int16), np.frombuffer(x.astype(np.float32).tobytes(), np.float32)):
    dsp.tfd(form, 8000), dsp.water_inputs(form, unit_level=True)
assert len(fill_statistics.signatures) == 1
assert len(os.listdir("/proc/self/task")) == threads
assert np.finfo(np.float32).tiny / np.float32(2) > 0
features = dsp.water_features(x)
if os.fork() == 0:
    os._exit(int((dsp.water_features(x) != features).any() or dsp.tfd(x[:999], 8000)[2] <= 0))
assert os.wait()[1] == 0
"""
    finish(start(code))


def test_processes_that_fill_one_empty_cache_together_agree_even_once_it_is_damaged(tmp_path):
    code, environment = "print(dsp.tfd(x, 8000).tolist())", {"NUMBA_CACHE_DIR": str(tmp_path)}
    outputs = [finish(process) for process in [start(code, **environment) for _ in range(4)]]
    assert list(tmp_path.rglob("*.nbi"))
    assert set(outputs) == {finish(start(code, **environment))}
    for index in tmp_path.rglob("*fill_statistics*.nbi"):
        index.write_bytes(b"")  # As a power cut leaves it.
    assert set(outputs) == {finish(start(code, **environment))}


def test_an_unusable_cache_compiles_in_memory(tmp_path):
    pytest.importorskip("numba", "0.62", reason="an older Numba cannot be held to one cache folder")
    (tmp_path / "file").touch()
    environment = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    code = """
print(dsp.tfd(x, 8000)[2])
assert dsp.statistics.fill_statistics.stats.cache_path is None
"""
    assert float(finish(start(code, **environment))) == pytest.approx(np.sqrt(0.5), abs=0.02)
