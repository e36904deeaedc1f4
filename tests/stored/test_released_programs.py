"""A program that follows the manual of a released version still works."""

import json
import pkgutil
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import leakwise
from leakwise.cli import main

STORED = Path(__file__).with_name("0.1.0")
EXAMPLES = Path(__file__).parents[2] / "examples"
_, *_SECTIONS = (STORED / "programs.md").read_text(encoding="utf-8").split("\n## ")
PROGRAMS = {section.split()[0]: re.findall(r"```python\n(.*?)```", section, re.DOTALL) for section in _SECTIONS}
OPTIONS = json.loads((STORED / "options.json").read_text())
IMPORT_PATHS = {
    "leakwise": """Detector LeakwiseError Recording Result TFD_NAMES UnreadableError detrend fft_weight locate mfcc read
        score_archive score_to_table sliding_rms tfd ultrasonic_patterns water_features""",
    "leakwise.archive": "read_results score_to_table",
    "leakwise.dsp": """Resampler TFD_NAMES WATER_FEATURE_NAMES as_samples detrend fft_weight inspect_windows
        instruction_set instruction_sets mel_bank mfcc resample sliding_rms spectrogram tfd ultrasonic_patterns warm_up
        water_features water_inputs""",
    "leakwise.evaluation.evaluate": "evaluate",
    "leakwise.field.explanation": "explain",
    "leakwise.field.location": "locate_files",
    "leakwise.field.simulated_pair": "simulate_pair",
    "leakwise.field.survey": "survey",
    "leakwise.information": "info",
    "leakwise.reading": "find_recordings open_recording read_labels",
    "leakwise.simulation.ultrasonic": "simulate_ultrasonic",
    "leakwise.simulation.water": "SAMPLE_RATE simulate_water",
    "leakwise.training.adapt": "adapt",
    "leakwise.training.experiments": "reproduce",
    "leakwise.training.train": "train",
}


@pytest.fixture
def given(tmp_path, monkeypatch, sounds):
    """Enters a folder with the files that the programs name, and returns the variables that they take as given."""
    import librosa

    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES / "recordings", "examples/recordings")
    nights = [f"{folder}/L1_2024030{night}_020000.wav" for folder in ("recordings", "archive") for night in (1, 2, 3)]
    for seed, name in enumerate(["valve7.wav", "whole_day.flac", "logger.wav", *nights]):
        Path(name).parent.mkdir(exist_ok=True)
        soundfile.write(name, sounds.leak(seed=seed), 8000)
    Path("loggers.csv").write_text("logger,site\nL1,Mill Lane\n")
    noise = np.random.default_rng(0).normal(0, 0.01, 3 * 48_000).astype(np.float32)
    return {
        "__name__": "program",
        "leakwise": leakwise,
        "librosa": librosa,
        "np": np,
        "x": noise,
        "samples": noise,
        "feed": np.split(noise, 30),
        "upload": Path("logger.wav").read_bytes(),
    }


@pytest.mark.parametrize("page", PROGRAMS)
def test_a_pages_programs_run_unchanged(page, given):
    assert PROGRAMS[page]
    for program in PROGRAMS[page]:
        exec(compile(program, page, "exec"), given)


@pytest.mark.parametrize("module", IMPORT_PATHS)
def test_documented_names_are_where_they_were(module):
    home = pkgutil.resolve_name(f"{module}:")
    assert [name for name in IMPORT_PATHS[module].split() if not hasattr(home, name)] == []


@pytest.mark.parametrize("call", OPTIONS)
def test_a_command_keeps_its_options(call):
    command = main
    for word in call.split():
        command = command.commands[word]
    accepted = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    assert set(OPTIONS[call].split()) <= accepted
