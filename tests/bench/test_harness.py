import pytest

from harness import Case, WrongAnswer, measure


def test_a_wrong_answer_is_never_timed():
    with pytest.raises(WrongAnswer, match="leakwise is off"):
        measure(Case(name="sum", ours=lambda: 4.01, peers={"peer": lambda: 4.0}, expected=4.0))


def test_a_slow_first_call_is_reported_apart(monkeypatch):
    clock, costs = [0.0], iter([5.0])
    monkeypatch.setattr("harness.perf_counter", lambda: clock[0])

    def spend(seconds):
        clock[0] += seconds
        return 1.0

    result = measure(
        Case(name="", ours=lambda: spend(next(costs, 0.01)), peers={"peer": lambda: spend(0.03)}, expected=1.0)
    )
    assert (result["cold_us"]["leakwise"], result["warm_us"]["leakwise"]) == (5e6, 1e4)
    assert result["ratios"] == [{"peer": "peer", "ratio": 3.0, "target": 1.0, "met": True}]
