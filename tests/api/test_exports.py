"""The names in `leakwise` itself."""

import inspect
import subprocess
import sys

import pytest

import leakwise as lw
from leakwise.cli import main

EXTRAS = ["torch", "sklearn", "scipy", "matplotlib", "pyarrow", "dask", "fsspec"]
FUNCTION_OF_COMMAND = {"score": "score_to_table", "locate": "locate_files"}


def printed_by(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()


def test_every_name_loads_and_is_listed():
    assert all(hasattr(lw, name) for name in lw.__all__)
    assert set(lw.__all__) <= set(dir(lw))
    with pytest.raises(AttributeError, match="Detecter"):
        lw.Detecter  # noqa: B018


def test_every_command_has_a_function():
    commands = [name for name in main.commands if name not in ("simulate", "baseline")]  # Detector.learn_baseline
    simulators = [f"simulate_{name}" for name in main.commands["simulate"].commands]
    functions = {name for name in lw.__all__ if inspect.isfunction(getattr(lw, name))}
    assert {FUNCTION_OF_COMMAND.get(name, name) for name in [*commands, *simulators]} <= functions


@pytest.mark.parametrize("module", ["leakwise", "leakwise.cli"])
def test_importing_loads_nothing_slow(module):
    loaded = printed_by(f"import sys, {module}; print(*sys.modules)")
    assert {"numpy", "numba", "onnxruntime", "soundfile", "torch"}.isdisjoint(loaded)


def test_help_and_a_star_import_need_no_extra():
    hidden = f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}))"
    assert "Detector" in printed_by(f"{hidden}; from leakwise import *; help('leakwise'); print(Detector.__name__)")
