import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from leakwise import LeakwiseError
from leakwise.cli import main
from leakwise.simulation.water import simulate_water
from leakwise.simulation.writing import write_clips
from leakwise.training.experiments import reproduce, run
from leakwise.training.experiments.catalogue import EXPERIMENTS, select

PICTURES = [name for name, experiment in EXPERIMENTS.items() if not experiment.variants]


@pytest.fixture(scope="module")
def clips():
    return list(simulate_water(8, 1.0))


def test_the_command_writes_a_labelled_table(tmp_path, clips):
    write_clips(clips, tmp_path / "data")
    arguments = ["water-methods", "--quick", "--data", tmp_path / "data" / "labels.csv", "--out", tmp_path / "out"]
    called = CliRunner().invoke(main, ["reproduce", *map(str, arguments)])
    assert called.exit_code == 0, called.output
    for words in ("8 simulated recordings", "random split of windows", "sites left out", "| EEMD + CNN | 72,142 |"):
        assert words in called.stdout
    assert called.stdout.strip() in (tmp_path / "out" / "water-methods.md").read_text()
    rows = json.loads((tmp_path / "out" / "water-methods.json").read_text())["rows"]
    assert [row["label"] for row in rows[-2:]] == ["PCNN", "level only"]


def test_a_killed_run_resumes_to_the_same_figures(tmp_path, clips):
    def kill(task, done, total):
        if done == 4:
            raise KeyboardInterrupt

    def fusion(folder, **options):
        return reproduce("water-fusion", tmp_path / folder, data=clips, effort="quick", **options)

    with pytest.raises(KeyboardInterrupt):
        fusion("broken", progress=kill)
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "broken" / "fits").iterdir()}
    assert len(kept) == 4
    assert fusion("broken") == fusion("whole")
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_other_data_or_settings_reuse_no_fit(make_study, clips):
    study, row = make_study("water", clips), EXPERIMENTS["water-fusion"].variants[0]
    louder = make_study("water", [replace(clips[0], samples=clips[0].samples * 2), *clips[1:]])
    slower = replace(row, settings={**row.settings, "training": {"learning_rate": 1e-5}})
    cases = (study, row, 0), (study, row, 1), (study, slower, 0), (louder, row, 0)
    assert len({each.fit_key(row, each.splits(repeat)[0]) for each, row, repeat in cases}) == len(cases)


def test_every_picture_is_drawn(tmp_path):
    reports = reproduce([*PICTURES, "ultrasonic-models", "ultrasonic-transfer"], tmp_path, effort="quick")
    assert all(report["simulated"] for report in reports.values())
    assert {path.stem for path in tmp_path.glob("*.png") if path.stat().st_size > 10_000} == set(reports)


def test_all_means_the_method_that_the_data_suits(clips):
    fast = [replace(clip, sample_rate=96_000) for clip in clips]
    assert run._suited(select(["all"]), clips, everything=True) == select(["water"])
    assert run._suited(select(["all"]), fast, everything=True) == select(["ultrasonic"])


def test_faults_are_named_before_any_work(tmp_path, clips):
    (tmp_path / "water-raw.md").write_text("my notes")
    with pytest.raises(LeakwiseError, match=r"water-raw\.md already exists"):
        reproduce("water", tmp_path, data=clips)
    with pytest.raises(LeakwiseError, match="only 1 site"):
        reproduce("water-fusion", tmp_path, data=clips[:2])
    with pytest.raises(LeakwiseError, match="8000 Hz"):
        reproduce("ultrasonic-models", tmp_path, data=clips)
    with pytest.raises(LeakwiseError, match="folds=1"):
        reproduce("water-fusion", tmp_path, folds=1)
    assert [path.name for path in tmp_path.iterdir()] == ["water-raw.md"]
