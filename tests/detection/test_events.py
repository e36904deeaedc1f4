import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakwise.detection.events import judge_present, judge_recording
from leakwise.detection.result import Segment

# L leak, N no leak, u unsure but leak-like, ? unsure and unlike a leak.
KINDS = {"L": ("leak", True), "N": ("no_leak", False), "u": ("unsure", True), "?": ("unsure", False)}


def segments(story):
    return [
        Segment(start=10 * i, end=10 * i + 10, verdict=verdict, probability=0.5, sounds_like_leak=alike, evidence={})
        for i, (verdict, alike) in enumerate(map(KINDS.get, story))
    ]


@pytest.mark.parametrize(
    ("story", "verdict", "events"),
    [
        ("L", "leak", [(0, 10)]),
        ("?L", "leak", [(10, 20)]),
        ("LN", "unsure", []),
        ("Nu", "unsure", []),
        ("N?", "no_leak", []),
        ("NNLNNNNNNNN", "no_leak", []),
        ("LLNN" * 30, "unsure", []),
        ("NNNNNNNNLL", "unsure", []),
        ("NNNL?LLNNN", "leak", [(30, 70)]),
        ("LLLNNLNNNLLL", "leak", [(0, 60), (90, 120)]),
        ("NNNNuuuNNNN", "unsure", []),
        ("???N", "unsure", []),
    ],
)
def test_events_need_persistence(story, verdict, events):
    finding = judge_recording(segments(story), 0, 0, 3)
    assert (finding.verdict, [(event.start, event.end) for event in finding.events]) == (verdict, events)


def test_the_alarm_rises_and_clears_once():
    story = "NNNNLLLNL?LNNLNNNNLNNN"
    raised = [judge_present(segments(story[:n]), 10 * n - 60, 0, 3).verdict == "leak" for n in range(1, len(story) + 1)]
    assert raised == [False] * 6 + [True] * 10 + [False] * 6


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3)), min_size=1, max_size=12))
def test_no_gain_turns_a_recording_round(sounds):
    def story(gain):
        return ["NuuL"[alike + 2 * (level + gain > 0)] if alike else "N?"[level + gain > 0] for alike, level in sounds]

    assert not {"leak", "no_leak"} <= {judge_recording(segments(story(g)), 0, 0, 3).verdict for g in range(-4, 5)}
