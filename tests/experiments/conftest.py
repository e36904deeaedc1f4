import pytest

from leakwise.training.experiments.catalogue import EFFORTS


@pytest.fixture(scope="module")
def make_study(tmp_path_factory):
    from importlib import import_module

    from leakwise.training.run import Run

    def make(method, clips=None, effort=EFFORTS["quick"]):
        kind = import_module(f"leakwise.training.experiments.{method}").STUDY
        return kind(clips, effort, Run(), tmp_path_factory.mktemp("fits"))

    return make
