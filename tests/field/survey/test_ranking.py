from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leakwise import LeakwiseError, survey
from leakwise.detection.spectrum import QuietSpectrum

FLOORS_ONLY = {"quiet_spectrum": None}  # As the tables of 0.1.0 are.
both_kinds_of_table = pytest.mark.parametrize("more", [{}, FLOORS_ONLY], ids=["spectra", "floors"])


def march(day):
    return day and date(2024, 2, 29) + timedelta(days=day)


def peers(nights, count=5):
    return {f"peer{number}": "." * nights for number in range(count)}


@both_kinds_of_table
@pytest.mark.parametrize(
    ("history", "status", "since", "cleared"),
    [
        ("............", "quiet", None, None),
        ("....R.......", "quiet", None, None),
        ("...........R", "unconfirmed", None, None),
        ("..........RR", "watch", None, None),
        (".........RRR", "alarm", 10, None),
        (".......+++++", "alarm", 8, None),
        (".....R..RRRR", "alarm", 9, None),  # The earlier noisy night is not the start.
        (".......R.R.R", "alarm", 8, None),
        ("..RRRRRRRRRR", "alarm", 3, None),
        ("..RRRRR.....", "cleared", 3, 8),
        ("..RRRRRRRR..", "alarm", 3, None),
        ("..RRRR..R...", "cleared", 3, 10),
        ("...RRR...RRR", "alarm", 10, None),
        ("..RRR       ", "alarm", 3, None),
        ("..RRRxxxxxxx", "alarm", 3, None),
        ("..RRR_______", "alarm", 3, None),
        ("..RRR.  x.x.", "cleared", 3, 6),
        ("...R  R  x R", "alarm", 4, None),
        ("LLLLLLLLLLLL", "watch", None, None),  # Its gain is unknown, and it has no peers.
        ("LLLLLL......", "cleared", None, 7),
        ("          ..", "unsure", None, None),
        ("          nn", "quiet", None, None),
        ("........    ", "missing", None, None),
        ("..........  ", "quiet", None, None),
        ("........xxxx", "dead", None, None),
        ("xxxxxxxxxxxx", "dead", None, None),
    ],
)
def test_a_sites_history(fleet, more, history, status, since, cleared):
    site = survey(fleet({"site": history, "other": "." * 12}, **more))["site"]
    assert (site.status, site.leak_since, site.cleared_on) == (status, march(since), march(cleared))
    assert site.reasons


@settings(max_examples=20)
@given(st.text(".+RL_nx ", min_size=1, max_size=20), st.integers(-30, 30))
def test_any_history_is_explained_and_a_gain_changes_nothing(request, history, gain):
    fleet = request.getfixturevalue("fleet")
    first, second = (survey(fleet({"site": history} | peers(20, 3), gain=each)) for each in (0, gain))
    assert all(site.reasons for site in first.sites)
    assert {(s.site, s.status, s.leak_since, s.change) for s in first.sites} == {
        (s.site, s.status, s.leak_since, s.change) for s in second.sites
    }


def test_an_alarm_stays_one_however_long_it_lasts(fleet):
    site = survey(fleet({"a": "." * 10 + "+" * 400}, wander=1))["a"]
    assert (site.status, site.leak_since, len(site.episodes)) == ("alarm", march(11), 1)
    assert site.rise_db == pytest.approx(8, abs=2)


def test_a_leak_that_grows_slowly_is_found_and_a_seasons_drift_is_not(fleet):
    assert survey(fleet({"a": "." * 100}, gain=lambda night: max(night - 30, 0) / 5, wander=1))["a"].status == "alarm"
    assert not survey(fleet({"a": "." * 300}, gain=lambda night: night / 30, wander=1))["a"].episodes


def test_a_leak_in_one_octave_is_found_though_the_floor_hardly_moves(fleet):
    rows = fleet({"a": "." * 17})
    for each in rows[-3:]:
        each["quiet_spectrum"] = QuietSpectrum("water", (60, 1800), (-70,) * 8 + (-63,) * 3 + (-70,) * 4, 5).to_text()
    site = survey(rows)["a"]
    assert (site.status, round(site.rise_db)) == ("alarm", 3)


def test_a_leak_below_the_floors_bands_is_found(fleet):
    rows = fleet({"a": "." * 17})
    for each in rows[-3:]:
        each["quiet_spectrum"] = QuietSpectrum("water", (60, 1800), (-58,) * 4 + (-70,) * 11, 5).to_text()
    site = survey(rows)["a"]
    assert (site.status, round(site.rise_db)) == ("alarm", 7)


def test_an_alarm_carries_over_from_old_rows_to_new_ones(fleet):
    rows = fleet({"a": ".....RRR"}, **FLOORS_ONLY) + fleet({"a": " " * 8 + "R" * 20})
    assert (survey(rows)["a"].status, survey(rows)["a"].leak_since) == ("alarm", march(6))


def test_a_restless_site_needs_more_than_its_noisy_nights(fleet):
    restless = ".+..+....+.+....+..."
    assert survey(fleet({"a": restless + "+++"}))["a"].status == "quiet"
    assert survey(fleet({"a": restless + "RRR"}))["a"].status == "alarm"
    assert survey(fleet({"a": restless + "+" * 10}))["a"].leak_since == march(21)


@both_kinds_of_table
def test_makes_are_compared_apart(fleet, table, more):
    rows = fleet({"risen": "." * 9 + "RRR"} | {f"soft{i}": "." * 12 for i in range(5)}, gain=-12, **more)
    rows += fleet({"noisy": "L" * 12}, gain=2, **more) + fleet(
        {f"loud{i}": "." * 12 for i in range(5)}, gain=12, **more
    )
    makes = {"risen": "Soft", "noisy": "loud."} | {f"{make}{i}": make for make in ("soft", "loud") for i in range(5)}
    found = survey(rows, sites=table("Logger,Make\n" + "".join(f"{name},{make}\n" for name, make in makes.items())))
    assert [(site.site, site.status) for site in found.sites[:2]] == [("risen", "alarm"), ("noisy", "watch")]
    assert found.counts["quiet"] == 10
    assert (found["noisy"].above_peers_db, found["loud0"].above_peers_db) == pytest.approx((15, 0), abs=0.01)


def test_a_site_far_over_its_make_that_sounds_like_a_leak_is_an_alarm_below_those_that_rose(fleet):
    found = survey(fleet({"always": "L" * 12, "risen": "." * 9 + "+++", "loud": "R" * 12} | peers(12)))
    assert [(site.site, site.status) for site in found.sites[:3]] == [
        ("risen", "alarm"),
        ("always", "alarm"),
        ("loud", "watch"),
    ]


@pytest.mark.parametrize("history", ["LLLLLL......", "RRRRRR......"])
def test_an_always_loud_site_that_falls_to_its_makes_level_is_cleared(fleet, history):
    assert survey(fleet({"a": history} | peers(12)))["a"].status == "cleared"


@both_kinds_of_table
@pytest.mark.parametrize(("before", "status"), [(".", "dead"), ("R", "watch"), ("L", "alarm")])
def test_a_logger_that_fell_off_is_not_listening_and_clears_nothing(fleet, more, before, status):
    site = survey(fleet({"a": before * 8 + "_" * 100} | peers(108), **more))["a"]
    assert (site.status, site.logger_state) == (status, "not_listening")
    assert "under its usual sound since the night of 2024-03-09" in " ".join(site.reasons)


def test_an_alarm_outlives_its_logger_and_says_so(fleet):
    site = survey(fleet({"site": "..RRR     ", "other": "." * 10}))["site"]
    assert (site.status, site.logger_state, site.last_heard) == ("alarm", "missing", march(5))
    assert "missing: no recording since the night of 2024-03-05" in " ".join(site.reasons)


@pytest.mark.parametrize(("later", "status"), [("R" * 30, "alarm"), ("n" * 9, "alarm"), ("RRRR" + "." * 9, "cleared")])
def test_a_new_logger_does_not_take_a_leak_for_usual(fleet, table, later, status):
    rows = fleet({"1": ".....RRR"}) + fleet({"2": " " * 8 + later}, gain=-12)
    sites = table("logger,site,from,to\n1,Quay,,2024-03-09\n2,Quay,2024-03-09,\n")
    assert survey(rows, sites=sites)["Quay"].status == status


def test_order_of_urgency(fleet):
    histories = {
        "burst": "......LLLLLL",
        "leak": "......++++++",
        "two bad nights": "..........RR",
        "one bad night": "...........R",
        "dead": "......xxxxxx",
        "repaired": "...RRR......",
        "quiet": "............",
    }
    found = survey(fleet(dict(reversed(histories.items()))))
    assert [(site.rank, site.site) for site in found.sites] == list(enumerate(histories, start=1))
    assert found["burst"].rise_db == pytest.approx(25)


@both_kinds_of_table
@pytest.mark.parametrize(("hearing", "size"), [(1, 1), (2, 2), (4, 4), (3, 4), (7, 10), (10, 10), (12, 100)])
@pytest.mark.parametrize("nights", [3, 5, 20])
def test_a_burst_is_not_rain_however_many_of_a_small_fleet_hear_it(fleet, more, hearing, size, nights):
    histories = {f"s{i}": "." * 8 + ("R" if i < hearing else ".") * nights for i in range(size)}
    found = survey(fleet(histories, wander=1, **more))
    assert [site.leak_since for site in found.sites if site.status == "alarm"] == [march(9)] * hearing


@both_kinds_of_table
@pytest.mark.parametrize("size", [4, 40])
def test_rain_that_has_passed_leaves_no_alarm_and_hides_no_leak(fleet, more, size):
    histories = {f"wet{i}": "......RRRR." for i in range(size)} | {"leak": "...RRRRRRRR"}
    found = survey(fleet(histories, **more))
    assert found.loud_nights == {march(day) for day in (7, 8, 9, 10)}
    assert (found.counts, found["leak"].leak_since) == ({"alarm": 1, "quiet": size}, march(4))
    assert not found["wet0"].episodes and "looked like rain" in " ".join(found["wet0"].reasons)


@pytest.mark.parametrize(("nights", "status"), [(2, "quiet"), (3, "unsure"), (7, "unsure"), (8, "alarm")])
def test_a_rise_of_more_sites_than_hear_a_burst_is_given_a_week_to_pass(fleet, nights, status):
    found = survey(fleet({f"s{i}": "." * 20 + ("R" if i % 2 else ".") * nights for i in range(40)}))
    assert (found["s0"].status, found["s1"].status) == ("quiet", status)


@pytest.mark.parametrize(("history", "status"), [("....LLLLL", "alarm"), ("....LLRRR", "watch")])
def test_rain_counts_for_a_leak_whose_sound_is_still_under_it(fleet, history, status):
    found = survey(fleet({f"wet{i}": "......RRR" for i in range(20)} | {"a": history}))
    assert found["a"].status == status


def test_restless_sites_are_seldom_taken_for_rain(fleet):
    assert len(survey(fleet(peers(40, count=30), wander=5)).loud_nights) <= 1


@pytest.mark.parametrize(
    ("week", "days"), [("RRR....", ("Friday", "Saturday", "Sunday")), ("R..RRRR", ("Monday", "Tuesday"))]
)
def test_a_weekly_pump_is_named_and_hides_no_leak(fleet, week, days):
    site = survey(fleet({"a": week * 3}, wander=1))["a"]
    assert (site.status, site.episodes, site.weekly[: len(days)]) == ("quiet", [], days)
    assert f"Loud every {days[0]}" in " ".join(site.reasons)
    assert survey(fleet({"a": week * 4 + week.replace(".", "+") * 2}, wander=0.5))["a"].status == "alarm"


@pytest.mark.parametrize(
    ("history", "change"),
    [
        (".........RRR", "new"),
        ("........RRRR", None),
        ("..........RR", "new"),
        (".....+++++RR", "worse"),
        ("....RRRRR...", "cleared"),
        ("...RRRRR....", None),
        (".........___", "new"),
        (".........   ", "new"),
        ("............", None),
    ],
)
def test_what_changed_since_the_night_before(fleet, history, change):
    assert survey(fleet({"a": history, "other": "." * 12}))["a"].change == change


def test_a_night_runs_from_noon_and_is_judged_on_its_quietest_recording(row):
    times = {"01T11:59": "L", "01T12:00": "L", "01T23:00": "n", "02T02:00": "L", "02T11:59": "x", "02T12:00": "L"}
    rows = [
        row(f"a/{i}.wav", code, datetime.fromisoformat(f"2024-03-{t}")) for i, (t, code) in enumerate(times.items())
    ]
    found = [(night.date, night.recordings, night.verdict, night.floor_db) for night in survey(rows)["a"].nights]
    assert found == [(date(2024, 2, 29), 1, "leak", -35), (march(1), 4, "no_leak", -60), (march(2), 1, "leak", -35)]


@both_kinds_of_table
def test_a_recording_with_a_quiet_start_clears_no_night(fleet, more):
    spoiled = fleet({"a": "      nnnn"}, spread_db=38.0, **more)
    beside = [each | {"path": each["path"].replace("_0200", "_0300")} for each in spoiled]
    assert survey(fleet({"a": "......RRRR"}, **more) + beside)["a"].status == "alarm"
    assert survey(fleet({"a": "...RRR"}, **more) + spoiled)["a"].status == "alarm"


def plant(fleet, history):
    """Days from Saturday 2 March, recorded at 02:00."""
    return survey(fleet({"press": history}, band_hz=(20_000.0, 40_000.0)))


def test_in_a_plant_periods_are_days(fleet):
    found = plant(fleet, "......RRR")
    assert (found.as_of, found["press"].leak_since) == (march(10), march(8))
    assert found["press"].reasons == ["15 dB over its usual sound since the day of 2024-03-08."]


@pytest.mark.parametrize("idle", [".", "_"])
@pytest.mark.parametrize("weeks", [1, 2, 3, 6])
def test_a_plants_leak_that_stops_at_weekends_stays_an_alarm(fleet, idle, weeks):
    site = plant(fleet, (2 * idle + ".....") * 3 + (2 * idle + "RRRRR") * weeks + 2 * idle)["press"]
    assert (site.status, site.leak_since, site.logger_state) == ("alarm", march(25), "ok")


def test_many_recordings_of_one_night_raise_no_alarm(row):
    found = survey([row(f"a/20240302_0{hour}00.wav", "L") for hour in range(6)])
    assert found.counts == {"unconfirmed": 1}
    assert "No site has the 3 nights" in found.notes[0]


def test_one_wrong_clock_does_not_make_the_fleet_missing(fleet, row):
    found = survey([*fleet(dict.fromkeys("abc", ".....")), row("archive/c/20990101_0200.wav")])
    assert (found.as_of, found.counts) == (march(5), {"quiet": 3})
    assert "Check its clock" in found["c"].reasons[-1]


def test_as_of_looks_back_and_forward(fleet):
    rows = fleet({"a": "...RRR....."})
    assert [survey(rows, as_of=march(day))["a"].status for day in (6, 11, 20)] == ["alarm", "cleared", "missing"]


def test_persistence_can_be_set_but_never_to_one_night(fleet):
    assert survey(fleet({"a": "...RR"}), k=2, n=2)["a"].status == "alarm"
    assert [survey(fleet({"a": "." * 9 + "R" * count}), k=6, n=9)["a"].status for count in (5, 6)] == ["watch", "alarm"]
    with pytest.raises(LeakwiseError, match="One noisy night"):
        survey(fleet({"a": "L"}), k=1, n=1)
