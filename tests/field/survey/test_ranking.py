from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakwise import LeakwiseError
from leakwise.field.survey import survey
from leakwise.field.survey.alarms import Policy, find_episodes
from leakwise.field.survey.nights import Night


def march(day):
    return day and date(2024, 3, day)


@pytest.mark.parametrize(
    ("history", "status", "since", "cleared"),
    [
        ("............", "quiet", None, None),
        ("....L.......", "quiet", None, None),
        ("...........L", "unconfirmed", None, None),
        ("..........LL", "watch", None, None),
        (".......LLLLL", "alarm", 8, None),
        (".....L..LLLL", "alarm", 9, None),  # The earlier noisy night is not the start.
        (".......L.L.L", "alarm", 8, None),
        ("LLLLLLLLLLLL", "alarm", 1, None),
        ("..LLLLL.....", "cleared", 3, 8),
        ("..LLLLLLLL..", "alarm", 3, None),
        ("..LLLL..L...", "cleared", 3, 10),
        ("LLL....LLLLL", "alarm", 8, None),
        ("..LLL???????", "alarm", 3, None),
        ("..LLL       ", "alarm", 3, None),
        ("..LLLxxxxxxx", "alarm", 3, None),
        ("..LLL.? x.?.", "cleared", 3, 6),
        ("L  L   x   L", "alarm", 1, None),
        ("????????????", "unsure", None, None),
        ("!!!!!!!!!!!!", "watch", None, None),
        ("........    ", "missing", None, None),
        ("..........  ", "quiet", None, None),
        ("........xxxx", "dead", None, None),
        ("xxxxxxxxxxxx", "dead", None, None),
    ],
)
def test_a_sites_history(fleet, history, status, since, cleared):
    site = survey(fleet({"site": history, "other": "." * 12}))["site"]
    assert (site.status, site.leak_since, site.cleared_on) == (status, march(since), march(cleared))
    assert site.reasons


def nights(verdicts):
    blank = dict.fromkeys(["probability", "floor_db", "spread_db", "sample_rate"])
    return [
        Night(date=march(day), logger="a", recordings=1, verdict=verdict, path="", message="", **blank)
        for day, verdict in enumerate(verdicts, start=1)
    ]


@given(st.lists(st.sampled_from(["leak", "no_leak", "unsure"]), max_size=20), st.integers(1, 10))
def test_unsure_nights_neither_raise_nor_clear(verdicts, count):
    before, after = (find_episodes(nights(each), Policy()) for each in (verdicts, verdicts + ["unsure"] * count))
    assert [(each.raised, each.cleared) for each in before] == [(each.raised, each.cleared) for each in after]


def test_an_alarm_outlives_its_logger_and_says_so(fleet):
    site = survey(fleet({"site": "..LLL     ", "other": "." * 10}))["site"]
    assert (site.status, site.logger_state, site.last_heard) == ("alarm", "missing", march(5))
    assert "missing: no recording since the night of 2024-03-05" in " ".join(site.reasons)


def test_order_of_urgency(fleet):
    histories = {
        "risen": "......LLLLLL",
        "patchy": "LLLLLLLL.L.L",
        "loud but unsure": "!!!!!!!!!!!!",
        "one bad night": "...........L",
        "dead": "......xxxxxx",
        "repaired": "LLLL........",
        "quiet": "............",
    }
    found = survey(fleet(dict(reversed(histories.items()))))
    assert [site.site for site in found.sites] == list(histories)
    assert [site.rank for site in found.sites] == [1, 2, 3, 4, 5, 6, 7]
    assert found["risen"].rise_db == 25


def test_levels_compare_only_within_a_kind(fleet):
    rows = fleet({f"a{i}": "....." for i in range(4)}) + fleet({"loud": "....."}, gain=12)
    rows += fleet({f"b{i}": "....." for i in range(4)}, gain=20, sample_rate=8000)
    found = survey(rows)
    assert found.sites[0].site == "loud"
    assert [found[name].above_peers_db for name in ("loud", "a0", "b0")] == [12, 0, 0]


@pytest.mark.parametrize("size", [4, 40])
def test_rain_raises_no_alarm_and_hides_no_leak(fleet, size):
    histories = {f"wet{i}": "......LLLL" for i in range(size)} | {"leak": "..LLLLLLLL"}
    found = survey(fleet(histories))
    assert found.loud_nights == {march(day) for day in (7, 8, 9, 10)}
    assert found.counts == {"alarm": 1, "quiet": size}
    assert found["leak"].leak_since == march(3)
    assert "whole fleet was loud" in " ".join(found["wet0"].reasons)


def with_levels(rows, levels):
    return [each | {"floor_db": level} for each, level in zip(rows, levels, strict=True)]


def test_light_rain_that_tips_one_site_is_rain(fleet):
    rows = with_levels(fleet({"borderline": "?????LLL"}), [-36] * 5 + [-33] * 3)
    for name in "abcd":
        rows += with_levels(fleet({name: ".....???"}), [-42] * 5 + [-38] * 3)
    found = survey(rows)
    assert (found.loud_nights, found.counts) == ({march(6), march(7), march(8)}, {"unsure": 1, "quiet": 4})


def test_a_slight_lasting_rise_of_the_fleet_hides_no_later_leak(fleet):
    rows = fleet({"leak": "." * 17 + "LLL"})
    for name in "abcd":
        rows += with_levels(fleet({name: "." * 20}), [-60] * 5 + [-57] * 15)
    assert survey(rows)["leak"].status == "alarm"


@pytest.mark.parametrize(("standing", "wet"), [("!!!!!!!!", 4), ("LLLLLLLL", 2), ("..LLLLLL", 2)])
def test_sites_that_drown_the_rain_do_not_hide_it(fleet, standing, wet):
    histories = {f"wet{i}": ".....LLL" for i in range(wet)} | {f"loud{i}": standing for i in range(wet // 2)}
    assert survey(fleet(histories)).loud_nights == {march(6), march(7), march(8)}


def test_leaks_that_start_one_by_one_are_not_rain(fleet):
    found = survey(fleet({"a": "...LLLLLLLLL", "b": "......LLLLLL", "c": ".........LLL", "d": "." * 12}))
    assert (found.loud_nights, found.counts) == (set(), {"alarm": 3, "quiet": 1})


@pytest.mark.parametrize("second", ["...LLLLLLLLL", "....LLLLLLLL"])
def test_two_new_leaks_in_a_small_fleet_are_not_rain_for_ever(fleet, second):
    assert survey(fleet({"a": "...LLLLLLLLL", "b": second, "c": "L" * 12})).counts == {"alarm": 3}


def test_a_rise_is_measured_from_before_it_however_long_it_lasts(fleet):
    assert survey(fleet({"a": "..." + "!" * 25}))["a"].rise_db == 15


def test_a_leak_that_the_detector_is_unsure_of_is_dated_and_outranks_a_faded_alarm(fleet):
    found = survey(fleet({"faded": "LLLL????????", "new": ".!....!!!!!!", "quiet": "." * 12}))
    assert [(site.site, site.status) for site in found.sites[:2]] == [("new", "watch"), ("faded", "alarm")]
    assert found["new"].rise_since == march(7)
    assert "rose on the night of 2024-03-07" in " ".join(found["new"].reasons)


def test_a_restless_sites_usual_range_is_no_rise(fleet):
    rows = with_levels(fleet({"a": "?" * 11}), [-43, -36, -52, -35, -45, -32, -47, -40, -35, -37, -35])
    assert (survey(rows)["a"].status, survey(rows)["a"].rise_since) == ("unsure", None)


def test_a_shower_over_half_of_a_large_fleet_is_rain(fleet):
    found = survey(fleet({f"s{i}": ".....LLL" if i % 2 else "........" for i in range(40)}))
    assert found.counts == {"quiet": 40}
    lasting = survey(fleet({f"s{i}": "...LLLLL" if i % 2 else "........" for i in range(40)}))
    assert lasting.counts == {"alarm": 20, "quiet": 20}


def test_restless_sites_are_no_shower(fleet):
    histories = {f"s{i}": "".join(".!"[(i + night) % 3 == 0] for night in range(9)) for i in range(36)}
    assert not survey(fleet(histories | {f"new{i}": "......LLL" for i in range(6)})).loud_nights


def test_a_few_leaks_that_start_together_are_not_rain(fleet):
    found = survey(fleet({f"s{i}": ".....LLL" if i < 3 else "........" for i in range(8)}))
    assert found.counts == {"alarm": 3, "quiet": 5}


@pytest.mark.parametrize("history", ["LLLLLL", ".....LLLLLL"])
def test_nothing_but_rain_is_not_quiet(fleet, history):
    assert survey(fleet({f"s{i}": history for i in range(12)})).counts == {"unsure": 12}


def test_a_night_runs_from_noon_and_is_judged_on_its_quietest_recording(row):
    times = {"01T11:59": "L", "01T12:00": "L", "01T23:00": ".", "02T02:00": "L", "02T11:59": "x", "02T12:00": "L"}
    rows = [
        row(f"a/{i}.wav", code, datetime.fromisoformat(f"2024-03-{t}")) for i, (t, code) in enumerate(times.items())
    ]
    found = [(night.date, night.recordings, night.verdict, night.floor_db) for night in survey(rows)["a"].nights]
    assert found == [(date(2024, 2, 29), 1, "leak", -35), (march(1), 4, "no_leak", -60), (march(2), 1, "leak", -35)]


def test_many_recordings_of_one_night_raise_no_alarm(row):
    found = survey([row(f"a/20240302_0{hour}00.wav", "L") for hour in range(6)])
    assert found.counts == {"unconfirmed": 1}
    assert "No site has the 3 nights" in found.notes[0]


def test_one_wrong_clock_does_not_make_the_fleet_missing(fleet, row):
    found = survey([*fleet(dict.fromkeys("abc", ".....")), row("archive/c/20990101_0200.wav")])
    assert (found.as_of, found.counts) == (march(5), {"quiet": 3})
    assert "Check its clock" in found["c"].reasons[-1]


def test_as_of_looks_back_and_forward(fleet):
    rows = fleet({"a": "LLLL....."})
    assert [survey(rows, as_of=march(day))["a"].status for day in (4, 9, 20)] == ["alarm", "cleared", "missing"]


def test_persistence_can_be_set_but_never_to_one_night(fleet):
    assert survey(fleet({"a": "...LL"}), k=2, n=2)["a"].status == "alarm"
    with pytest.raises(LeakwiseError, match="One noisy night"):
        survey(fleet({"a": "L"}), k=1, n=1)
