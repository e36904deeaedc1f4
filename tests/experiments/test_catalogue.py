import subprocess
import sys

import pytest

from leakwise import LeakwiseError
from leakwise.training.experiments.catalogue import EXPERIMENTS, select


def test_every_table_has_the_papers_rows():
    sizes = {name: len(experiment.variants) for name, experiment in EXPERIMENTS.items() if experiment.variants}
    assert sizes == {
        "water-fusion": 5,
        "water-features": 12,
        "water-raw": 16,
        "water-inputs": 8,
        "water-methods": 6,
        "water-search": 24,
        "ultrasonic-models": 7,
        "ultrasonic-transfer": 18,
    }
    assert all(len({variant.label for variant in each.variants}) == len(each.variants) for each in EXPERIMENTS.values())


def test_names_select_experiments_once_each():
    assert [each.name for each in select(["Water-Raw", "water-raw"])] == ["water-raw"]
    assert {each.method for each in select(["ultrasonic"])} == {"ultrasonic"}
    assert len(select(["water", "all"])) == len(EXPERIMENTS)
    with pytest.raises(LeakwiseError, match=r"'table-3'.*water-raw"):
        select(["table-3"])


def test_the_list_needs_neither_torch_nor_numpy():
    code = "import sys; sys.modules.update(torch=None, numpy=None); from leakwise.cli import main; main(['reproduce'])"
    listed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert [line.split()[0] for line in listed.splitlines()] == list(EXPERIMENTS)
