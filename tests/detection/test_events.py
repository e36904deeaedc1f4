import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakwise import QuietSpectrum, Segment
from leakwise.detection.events import Alarm, conclude_present, conclude_recording

# L leak, N no leak, u unsure but perhaps a leak, ? unsure and unlike a leak.
KINDS = {"L": ("leak", True), "N": ("no_leak", False), "u": ("unsure", True), "?": ("unsure", False)}
SAME = {"heard_s": 10, "probability": 0.5, "doubt": "", "evidence": {}}
SAME["quiet_spectrum"] = QuietSpectrum("water", (300, 1800), (-40,))


def told(story, conclude=conclude_recording, rise_s=30, last=None):
    segments = [
        Segment(start=10 * i, end=10 * i + 10, verdict=verdict, may_be_leak=may_be_leak, **SAME)
        for i, (verdict, may_be_leak) in enumerate(map(KINDS.get, story))
    ]
    alarm = Alarm(rise_s, clear_s=min(rise_s, 30))
    for segment in segments:
        alarm.add(segment, segment.verdict == "leak")
    return conclude(segments[-(last or 0) :], alarm, 0)


@pytest.mark.parametrize(
    ("story", "verdict", "events"),
    [
        ("L", "leak", [(0, 10)]),
        ("?L", "leak", [(10, 20)]),
        ("LN", "unsure", []),
        ("Nu", "unsure", []),
        ("N?", "no_leak", []),
        ("NNLNNNNNNNN", "no_leak", []),
        ("NLLNNN", "no_leak", []),
        ("LLNN" * 30, "unsure", []),
        ("NNNNNNNNLL", "unsure", []),
        ("NNNNNNNNNu", "unsure", []),
        ("NNNL?LLNNN", "leak", [(30, 70)]),
        ("LLLNNLNNNLLL", "leak", [(0, 60), (90, 120)]),
        ("NNNNuuuNNNN", "unsure", []),
        ("???N", "unsure", []),
    ],
)
def test_events_need_persistence(story, verdict, events):
    finding = told(story)
    assert (finding.verdict, [(event.start, event.end) for event in finding.events]) == (verdict, events)


def test_the_alarm_rises_and_clears_once():
    story = "NNNNLLLNL?LNNLNNNNLNNN"
    raised = [told(story[:n], conclude_present, last=6).verdict == "leak" for n in range(1, len(story) + 1)]
    assert raised == [False] * 6 + [True] * 10 + [False] * 6


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3)), min_size=1, max_size=12))
def test_no_gain_turns_a_recording_round(sounds):
    def story(gain):
        return ["NuuL"[alike + 2 * (level + gain > 0)] if alike else "N?"[level + gain > 0] for alike, level in sounds]

    assert not {"leak", "no_leak"} <= {told(story(g)).verdict for g in range(-4, 5)}


@pytest.mark.parametrize(("rise_s", "verdict"), [(10, "leak"), (40, "leak"), (41, "no_leak"), (600, "no_leak")])
def test_a_leak_must_last_as_long_as_was_asked(rise_s, verdict):
    assert told("NN" + "L" * 4 + "N" * 60, rise_s=rise_s).verdict == verdict
