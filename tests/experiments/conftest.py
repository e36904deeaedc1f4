import pytest

from leakwise.training.experiments.catalogue import EFFORTS


@pytest.fixture(scope="module")
def make_study(tmp_path_factory):
    from leakwise.training.experiments.run import _study
    from leakwise.training.run import Run

    def make(method, clips=None, effort=EFFORTS["quick"]):
        return _study(method, clips, effort, Run(), tmp_path_factory.mktemp("fits"))

    return make
