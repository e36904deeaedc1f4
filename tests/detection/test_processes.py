"""A detector inside someone else's threads and processes."""

import os
import pickle
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest

import leakwise as lw

WINDOWS = "np.random.default_rng(0).standard_normal((8, 4000), np.float32)"


def run(code, *arguments, **environment):
    script = "import os, sys, time\nimport numpy as np\n" + textwrap.dedent(code)
    inherited = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=inherited | environment,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="threads are counted through /proc")
def test_scoring_starts_no_thread_and_does_not_spin():
    added, idle_cpu = run(f"""
        import scipy.linalg
        before = len(os.listdir("/proc/self/task"))
        import leakwise
        detector = leakwise.Detector("water")
        for _ in range(200):
            detector.score({WINDOWS}.ravel(), 4096)
        start = time.process_time()
        time.sleep(1)
        print(len(os.listdir("/proc/self/task")) - before, time.process_time() - start)
    """)
    assert int(added) == 0
    assert float(idle_cpu) < 0.05


def test_spinning_reads_back_as_off(water):
    options = water.model.network.session.get_session_options()
    for pool in ("intra", "inter"):
        assert options.get_session_config_entry(f"session.{pool}_op.allow_spinning") == "0"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_detector_survives_a_fork():
    assert run(f"""
        import leakwise, signal
        detector = leakwise.Detector("water")
        expected = detector.score({WINDOWS}.ravel(), 8000).to_dict()
        if not (child := os.fork()):
            signal.alarm(10)
            os._exit(detector.score({WINDOWS}.ravel(), 8000).to_dict() != expected)
        print(os.waitpid(child, 0)[1])
    """) == ["0"]


def test_a_pickled_detector_needs_no_model_file(tmp_path):
    copy = shutil.copy(files("leakwise") / "models" / "water.onnx", tmp_path)
    detector = lw.Detector(copy)
    expected = detector.score_windows(eval(WINDOWS))
    (tmp_path / "pickle").write_bytes(pickle.dumps(detector))
    os.remove(copy)
    code = f"import pickle; print(*pickle.load(open(sys.argv[1], 'rb')).score_windows({WINDOWS}))"
    np.testing.assert_array_equal(np.array(run(code, tmp_path / "pickle"), np.float32), expected)


def test_four_threads_share_one_detector(water, sounds):
    feeds = [sounds.leak(30), sounds.street(30), sounds.leak(30, seed=5) / 9, sounds.street(30, seed=7)]

    def follow(feed):
        stream = water.stream(4096)
        for chunk in np.split(feed, 120):
            stream.push(chunk)
        return stream.close().to_dict()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(follow, feeds)) == [follow(feed) for feed in feeds]


@pytest.mark.parametrize("model", ["water", "ultrasonic"])
def test_warm_up_leaves_nothing_to_compile_or_import(model):
    assert run(
        """
        import gc, io, leakwise, numba, soundfile
        def compiled():
            return sum(len(o.signatures) for o in gc.get_objects() if isinstance(o, numba.core.registry.CPUDispatcher))
        detector = leakwise.Detector(sys.argv[1])
        rate = detector.recipe.sample_rate
        x = np.random.default_rng(0).normal(0, 0.1, 6 * rate)
        soundfile.write(upload := io.BytesIO(), x, rate, format="WAV")
        print(compiled())
        detector.warm_up()
        before, modules = compiled(), set(sys.modules)
        for samples in (x, x[::2], (x * 9000).astype("i2"), np.frombuffer(x.astype("f4").tobytes(), "f4")):
            detector.score(samples, rate), detector.score(samples, 1.5 * rate)
        detector.score_file(upload.getvalue())
        print(compiled() - before, *set(sys.modules) - modules)
    """,
        model,
    ) == ["0", "0"]


@pytest.mark.parametrize(("environment", "seen"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")])
def test_telemetry_is_off_before_onnxruntime_loads(tmp_path, environment, seen):
    stub = "import os\nprint(os.environ['ORT_DISABLE_TELEMETRY'])\ndef disable_telemetry_events(): print('called')"
    (tmp_path / "onnxruntime.py").write_text(stub)
    code = "sys.path.insert(0, sys.argv[1]); import leakwise.model.runtime"
    assert run(code, tmp_path, **environment) == [seen, "called"]


def test_only_training_needs_the_extras():
    output = run(f"""
        for name in "torch onnx scipy sklearn matplotlib pyarrow dask fsspec soxr".split():
            sys.modules[name] = None
        import leakwise
        from click.testing import CliRunner
        from leakwise.cli import main
        print(leakwise.Detector("water").score({WINDOWS}.ravel(), 4096).status)
        print(CliRunner().invoke(main, ["info", "water"]).exit_code)
        failed = CliRunner().invoke(main, ["train", ".", "--out", "unwritten.onnx"])
        print(failed.exit_code, "leakwise[train]" in failed.output)
    """)
    assert output == ["ok", "0", "2", "True"]


def test_help_imports_nothing_heavy():
    code = "import sys, leakwise.cli as c; c.main(['--help'], standalone_mode=False); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1] == "False"
