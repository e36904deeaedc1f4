import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from rich.cells import cell_len

from leakwise import Detector, _core
from leakwise.archive import read_results
from leakwise.archive.rows import RECORDING_COLUMNS
from leakwise.archive.terminal import TextTable
from leakwise.cli import main
from leakwise.detection.spectrum import QuietSpectrum

NOISE = np.random.default_rng(0).normal(scale=0.05, size=40_960)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    soundfile.write("in/a.wav", NOISE, 4096)


def score(*arguments, **options):
    return CliRunner().invoke(main, ["score", *map(str, arguments)], catch_exceptions=False, **options)


def test_every_logger_gets_a_verdict_with_any_number_of_workers(loggers):
    printed, count = score(loggers), len(list(loggers.glob("*/*.wav")))
    assert (printed.exit_code, len(printed.stdout.splitlines())) == (0, 1 + count)
    assert printed.stderr.startswith(f"{count} recordings: ")
    for jobs in (1, 2):
        assert score(loggers, "--jobs", jobs, "--out", f"{jobs}.csv").exit_code == 0
    assert Path("1.csv").read_bytes() == Path("2.csv").read_bytes()
    assert all(row["verdict"] for row in read_results("1.csv"))


def test_a_row_is_the_detectors_result():
    result = Detector("water").score_file("in/a.wav")
    row = json.loads(score("in", "--format", "jsonl").stdout)
    assert (row["path"], row["verdict"], row["model"], row["duration_s"]) == (
        "in/a.wav",
        result.verdict,
        result.model,
        10,
    )
    assert row["probability"] == pytest.approx(result.probability, abs=1e-4)
    assert row["floor_db"] == pytest.approx(result.floor_db, abs=0.01)
    windows = list(csv.DictReader(io.StringIO(score("in", "--format", "csv", "--per", "window").stdout)))
    np.testing.assert_allclose([float(row["score"]) for row in windows], result.channels[0].window_scores, atol=1e-6)


@pytest.mark.parametrize("per", ["recording", "channel", "event", "window"])
def test_unjudged_files_are_named_and_exit_with_1(per):
    Path("in/empty.wav").touch()
    soundfile.write("in/short.wav", NOISE[:10], 4096)
    soundfile.write("in/silent.wav", 0 * NOISE, 4096)
    printed = score("in", "--per", per)
    assert printed.exit_code == 1
    statuses = {line.split("in/")[1].split()[0]: line.split()[0] for line in printed.stdout.splitlines()[1:]}
    assert statuses.pop("a.wav") == Detector("water").score_file("in/a.wav").verdict
    assert statuses == {"empty.wav": "unreadable", "short.wav": "too_short", "silent.wav": "no_signal"}
    written = score("in", "--per", per, "--out", "out.csv")
    assert (written.exit_code, written.stdout) == (1, "")
    assert "in/empty.wav: The file is empty" in written.stderr


def test_a_plant_rate_asks_for_the_model_even_on_a_resume():
    soundfile.write("plant.wav", np.random.default_rng(0).normal(scale=0.05, size=3 * 96_000), 96_000)
    assert score("plant.wav", "--model", "water", "--out", "out.csv").exit_code == 0
    asked = score("plant.wav", "--out", "out.csv")
    assert asked.exit_code == 1
    assert "--model" in asked.stderr


def test_a_baseline_is_used_and_is_part_of_what_makes_a_row_reusable():
    soundfile.write("usual.wav", NOISE[::-1] / 8, 4096)
    detector = Detector("water")
    baseline = detector.learn_baseline("usual.wav")
    baseline.save("usual.json")

    def run(*options):
        is_reused = "unchanged" in score("in", "--out", "out.csv", *options).stderr
        (row,) = read_results("out.csv")
        return is_reused, row["excess_db"]

    excess = pytest.approx(20 * np.log10(8), abs=0.5)
    assert run() == (False, None)
    assert run("--baseline", "usual.wav") == (False, excess)
    assert run("--baseline", "usual.json") == (True, excess)
    assert run("--baseline", "usual.json", "--min-leak", 5) == (False, excess)
    detector.learn_baseline("in").save("usual.json")
    assert run("--baseline", "usual.json", "--min-leak", 5) == (False, 0)
    assert next(read_results("out.csv"))["quiet_spectrum"] == detector.score_file("in/a.wav").quiet_spectrum.to_text()


def test_each_channel_has_its_own_spectrum_after_the_columns_of_version_0_1_0():
    soundfile.write("in/a.wav", np.stack([NOISE, NOISE[::-1] / 10], axis=1), 4096)
    loud, quiet = csv.DictReader(io.StringIO(score("in", "--format", "csv", "--per", "channel").stdout))
    assert list(loud)[14:] == ["missing", "channel", "quiet_spectrum", "excess_db", "reason_codes"]
    floors = [QuietSpectrum.from_text(row["quiet_spectrum"]).floor_db for row in (loud, quiet)]
    assert floors[0] - floors[1] == pytest.approx(20, abs=0.5)


def test_lists_and_reading_options():
    (NOISE * 32768).astype("<i2").tofile("03-04-2024.raw")
    options = ["--rate", 4096, "--dtype", "int16", "--time-pattern", "%d-%m-%Y", "--out", "out.jsonl"]
    assert score("--from-list", "-", *options, input="in/a.wav\r\n\r\n03-04-2024.raw\r\n").exit_code == 0
    raw, wav = read_results("out.jsonl")
    assert (raw["start_time"].month, raw["floor_db"]) == (4, pytest.approx(wav["floor_db"], abs=0.02))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "at least one"),
        (["absent"], "absent"),
        (["empty"], "no recordings"),
        (["in", "--model", "oil"], "oil"),
        (["in", "--model", "water", "--model", "ultrasonic"], "2 times"),
        (["in", "--model", "\x1b[2J.onnx"], "\\x1b[2J"),
        (["in", "--rate", "0"], "--rate"),
        (["in", "--out", "in/a.wav"], ".csv"),
        (["in", "--prune"], "--out"),
    ],
)
def test_a_wrong_call_exits_with_2(arguments, cause):
    Path("empty").mkdir()
    printed = score(*arguments)
    assert (printed.exit_code, printed.stdout) == (2, "")
    assert cause in printed.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows any bytes in a name")
def test_any_name_is_scored_under_the_c_locale():
    Path("Straße").mkdir()
    for name in ("漏水.wav", os.fsdecode(b"\xff.wav"), "[red]\x1b[2J.wav"):
        shutil.copy("in/a.wav", Path("Straße", name))
    shutil.copy(Path(_core.__file__).with_name("models") / "water.onnx", "Straße")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "leakwise", "score", "Straße", "--model", "Straße/water.onnx"]
    printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout.decode()
    assert all(f"Straße/{name}" in printed for name in ("漏水.wav", "\\xff.wav", "[red]\\x1b[2J.wav"))


def test_the_terminal_table_fits_80_columns():
    table = TextTable("recording", 80)
    row = dict.fromkeys(RECORDING_COLUMNS) | {
        "status": "unreadable",
        "path": "漏水/" * 30 + "a.wav",
        "message": "why " * 40,
    }
    lines = [table.header(), *table.lines(row)]
    assert max(map(cell_len, lines)) <= 80
    assert lines[1].endswith("漏水/a.wav")
    assert "".join(lines[2:]).count("why") == 40
