from datetime import datetime, timedelta

import numpy as np
import pytest

from leakwise import UnreadableError, read

RATE = 4096
COUNTS = np.random.default_rng(2).integers(-9000, 9000, 2000)
SAMPLES = (COUNTS / 32768).astype(np.float32)


def table(header, row, rate=RATE):
    rows = (row.format(i=i, t=i / rate, ms=1000 * i / rate, x=n / 32768, n=n) for i, n in enumerate(COUNTS.tolist()))
    return header + "\n".join(rows) + "\n"


def parsed(text, **options):
    return read(text.encode(), name="a.csv", **options)


def edited(text, number, row):
    rows = text.splitlines()
    rows[number - 1 : number] = [] if row is None else [row]
    return "\n".join(rows)


CLEAN = table("Time (s),Amplitude\n", "{t},{x}")
TIMED = {
    "milliseconds": table("time_ms,value\n", "{ms:.3f},{x}"),
    "units row": table("Time,Channel A\n(ms),(V)\n\n", "{ms},{x}"),
    "time last": table("Velocity (mm/s),Zeit [s]\n", "{x},{t}"),
    "only seconds are possible": table("time,value\n", "{t},{x}"),
    "no header": table("", "{t:.6e} {x:.17e}"),
    "aligned": table("Time (s)   Amplitude\n", "  {t:<18}  {x}"),
    "numpy header": table("# time_s value\n", "{t} {x}"),
    "index too": table(",Time (s),Amplitude\n", "{i},{t},{x}"),
    "other columns": table("site,t/s,Temperature (C),Amplitude,\n", "Mill Lane,{t},11.5,{x},"),
    "decimal comma": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "quoted decimal comma": table("Time (s),Amplitude\n", '"{t}"|"{x}"').replace(".", ",").replace("|", ","),
    "titles and empty rows": "Logger 12\nGain,20\n,\n" + CLEAN.replace("\n", "\n,\n"),
    "rate above": table("Sample rate (Hz):,4096\nValue\n", "{x}"),
    "rate in kHz": table("# Sampling frequency = 4.096 kHz\n", "{x}"),
}
UNTIMED = {
    "bare": table("", "{x}"),
    "bare decimal comma": table("", "{x}").replace(".", ","),
    "headed decimal comma": table("Value\n", "{x}").replace(".", ","),
    "index": table("", "{i},{x}"),
    "index last": table("value,index\n", "{x},{i}"),
    "pandas": table(",0\n", "{i},{x}"),
    "time in no unit": table("Time,Value\n", "{ms},{x}"),
    "whole seconds": table("Time (s),Value\n", "{t:.0f},{x}"),
}


@pytest.mark.parametrize("form", TIMED)
def test_a_table_gives_its_own_rate(form):
    recording = parsed(TIMED[form], sample_rate=8000)
    np.testing.assert_array_equal(recording.samples, [SAMPLES])
    assert (recording.sample_rate, recording.notes) == (RATE, ())


@pytest.mark.parametrize("form", UNTIMED)
def test_a_rate_is_asked_for_not_guessed(form):
    with pytest.raises(UnreadableError, match="--rate"):
        parsed(UNTIMED[form])
    np.testing.assert_array_equal(parsed(UNTIMED[form], sample_rate=RATE).samples, [SAMPLES])


def test_times_in_no_unit_that_could_be_milliseconds_give_no_rate():
    text = table("Time,Value\n", "{ms},{x}", rate=1_000_000)
    with pytest.raises(UnreadableError, match="stated unit"):
        parsed(text)
    assert parsed("Sample rate: 1000 kHz\n" + text).sample_rate == 1_000_000


def test_clock_times_pass_midnight():
    start = datetime(2024, 3, 1, 23, 59, 59, 900000)
    rows = (
        f"{start + timedelta(seconds=i / RATE):%Y-%m-%d %H:%M:%S.%f},{x},{-x}" for i, x in enumerate(COUNTS / 32768)
    )
    recording = parsed("timestamp,left,right\n" + "\n".join(rows))
    np.testing.assert_array_equal(recording.samples, [SAMPLES, -SAMPLES])
    assert (recording.sample_rate, recording.start_time) == (RATE, start)


@pytest.mark.parametrize("row", ["{n}", "{i},{n}", "{t},{n}"])
def test_counts_need_their_full_scale(row):
    text = table("", row)
    with pytest.raises(UnreadableError, match="--dtype"):
        parsed(text, sample_rate=RATE)
    with pytest.raises(UnreadableError, match="too much for int8"):
        parsed(text, sample_rate=RATE, dtype="int8")
    np.testing.assert_array_equal(parsed(text, sample_rate=RATE, dtype="int16").samples, [SAMPLES])
    np.testing.assert_array_equal(parsed(text, sample_rate=RATE, dtype="float32").samples, [COUNTS])


@pytest.mark.parametrize("number", [2, 900, 2001])
def test_an_empty_sample_is_nan_in_its_place(number):
    samples = parsed(edited(CLEAN, number, f"{(number - 2) / RATE},")).samples[0]
    assert (len(samples), np.flatnonzero(np.isnan(samples)).tolist()) == (2000, [number - 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (edited(CLEAN, 1000, None), "evenly .see row 1000"),
        (edited(table("t (ms),x\n", "{ms:.0f},{x}", 1000), 1000, None), "evenly .see row 1000"),
        (edited(table("n,x\n", "{i},{x}"), 100, "0,0.5"), "evenly .see row 10[01]"),
        (edited(CLEAN, 2, "about 0,0.1"), "Row 2, column 1"),
        (edited(CLEAN, 50, "0.01171875,OVER"), "Row 50, column 2: 'OVER'"),
        (edited(CLEAN, 1500, "0.365722656,0,25"), "Row 1500 has 3 cells"),
        (table("Time (s),x\n", "{t} s,{x}"), "units in its cells"),
        (table("Frequency (Hz),Level\n", "{ms},{x}"), "spectrum"),
        (table("Time (s),Pressure\n", "{i},{x}"), "log of readings"),
        (table("", '{t},"{n:,}"'), "thousands"),
        ("Dear reader,\nthis is prose.\n", "no column of samples"),
    ],
    ids=lambda value: value[:20],
)
def test_a_doubtful_table_is_refused_with_its_cause(text, cause):
    with pytest.raises(UnreadableError, match=cause):
        parsed(text, sample_rate=RATE)


def test_a_footer_is_reported_and_not_read():
    recording = parsed(CLEAN + "Mean,0.003\n")
    np.testing.assert_array_equal(recording.samples, [SAMPLES])
    assert "row 2002" in recording.notes[0]


def test_other_encodings_are_named():
    with pytest.raises(UnreadableError, match="not UTF-8"):
        read(CLEAN.encode("utf-16"), name="a.txt")


def test_batches_join_up(monkeypatch):
    monkeypatch.setattr("leakwise.reading.signals._BATCH_CELLS", 300)
    recording = parsed(table("Time (s),x\n", "{t:.5f},{x}"))
    np.testing.assert_array_equal(recording.samples, [SAMPLES])
    assert recording.sample_rate == RATE
