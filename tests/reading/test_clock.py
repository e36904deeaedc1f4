import time

import pytest

from leakwise import LeakwiseError
from leakwise.reading.clock import time_from_name

STAMPS = {
    "20240101_000000.wav": "2024-01-01T00:00:00",
    "05574_20190408_1248.wav": "2019-04-08T12:48:00",
    "004_07573-20180817.wav": "2018-08-17T00:00:00",
    "20010101_20240102_0304.wav": "2024-01-02T03:04:00",
    "valve 2024-03-04 02.30.15.flac": "2024-03-04T02:30:15",
    "2024-03-04_02h30m15s.wav": "2024-03-04T02:30:15",
    "2024-03-04 12.30 AM.wav": "2024-03-04T00:30:00",
    "2024-03-04 2.30.15 PM.wav": "2024-03-04T14:30:15",
    "S4A$20240304$023015.wav": "2024-03-04T02:30:15",
    "20240304023015.wav": "2024-03-04T02:30:15",
    "20240304T023015Z.wav": "2024-03-04T02:30:15+00:00",
    "20240304T023015+0530.wav": "2024-03-04T02:30:15+05:30",
    "20240304_023015_0100.wav": "2024-03-04T02:30:15",
    "20240304_023015123.wav": "2024-03-04T02:30:15.123000",
    "20240304T023015-0500.wav": "2024-03-04T02:30:15-05:00",
    "202403040230.wav": "2024-03-04T02:30:00",
    "20240304_0230_to_20240304_0330.wav": "2024-03-04T02:30:00",
    "20010101_20240102.wav": None,
    "5678.201012130000.wav": None,
    "2011_03_04_24.wav": None,
    "2011_12_03_04_02_30_15.wav": None,
    "03-04-2024.wav": None,
    "03-04-2024-10-11-12.wav": None,
    "20240231.wav": None,
    "9920240101.wav": None,
    "20240101/rec.wav": None,
}


@pytest.mark.parametrize("name", STAMPS)
def test_only_year_first_stamps_are_read(name):
    found = time_from_name(name)
    assert (found and found.isoformat()) == STAMPS[name]


def test_the_computers_zone_plays_no_part(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XYZ-9")
        time.tzset()
        found = time_from_name("20240101_000000.wav")
    time.tzset()
    assert found.isoformat() == "2024-01-01T00:00:00"


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("v7_03-04-2024_0230_b.wav", "%d-%m-%Y_%H%M"),
        ("a/3 Apr 24/0230.wav", "%d %b %y/%H%M"),
        ("1_0403240230.wav", "%m%d%y%H%M"),
        ("67416073.240403023000.wav", "%y%m%d%H%M%S"),
        ("1211121_2404030230.wav", "%y%m%d%H%M"),
    ],
)
def test_a_pattern_is_found_inside_the_name(name, pattern):
    assert time_from_name(name, pattern).isoformat() == "2024-04-03T02:30:00"


def test_a_pattern_that_fits_the_serial_number_too_gives_no_time():
    assert time_from_name("120304_240403.wav", "%y%m%d") is None
    assert time_from_name("120304_240403.wav", "_%y%m%d").isoformat() == "2024-04-03T00:00:00"


@pytest.mark.parametrize("pattern", ["DD-MM-YYYY", "%H%M", "%Y-%m-%d %Q", "%Y%m%d%m"])
def test_a_pattern_must_give_a_date(pattern):
    with pytest.raises(LeakwiseError, match="time_pattern"):
        time_from_name("a.wav", pattern)
