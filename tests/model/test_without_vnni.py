import os
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

from leakwise.datasets.clips import load_clips
from leakwise.training.examples import ExampleStore

SCORE = """
import sys, numpy as np, onnxruntime
np.save(sys.argv[3], onnxruntime.InferenceSession(sys.argv[1]).run(None, dict(np.load(sys.argv[2])))[0])
"""


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user on x86-64"
)
def test_int8_scores_are_the_same_on_a_processor_without_vnni(loggers, water, tmp_path):
    inputs = ExampleStore(water.recipe).examples(load_clips(loggers))[::5].inputs
    files = [tmp_path / name for name in ("model.onnx", "inputs.npz", "scores.npy")]
    files[0].write_bytes(water.model.network.graph)
    np.savez(files[1], **inputs)
    emulated = ["qemu-x86_64", "-cpu", "Haswell,check=off", sys.executable, "-c", SCORE, *files]
    subprocess.run(emulated, check=True, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"}, timeout=600)
    # The integer sums are equal, but the float32 layers round otherwise, which can move a value by one int8 step.
    np.testing.assert_allclose(np.load(files[2]), water.model.network(inputs), atol=0.005)
