import tracemalloc
from datetime import datetime, timedelta
from itertools import cycle

import numpy as np
import pytest

from leakwise import UnreadableError, read
from leakwise.reading import fast_numbers, open_recording, sample_rows

RATE = 4096
COUNTS = np.random.default_rng(2).integers(-9000, 9000, 2000)
SAMPLES = (COUNTS / 32768).astype(np.float32)


@pytest.fixture(autouse=True, params=["numpy", "pyarrow"])
def small_chunks_through_each_parser(request, monkeypatch):
    monkeypatch.setattr(sample_rows, "_CHUNK_CHARACTERS", 9000)
    monkeypatch.setattr(fast_numbers, "_WORTH_LOADING_PYARROW", 0 if request.param == "pyarrow" else np.inf)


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
    "another language": table("时间(ms),振幅\n", "{ms},{x}"),
    "time last": table("Velocity (mm/s),Zeit [s]\n", "{x},{t}"),
    "only seconds are possible": table("time,value\n", "{t},{x}"),
    "no header": table("", "{t:.6e} {x:.17e}"),
    "aligned": table("Time (s)   Amplitude\n", "  {t:<18}  {x}"),
    "aligned and padded": table("Time (s)   Amplitude\n", "{t:<18} {x:<24}"),
    "numpy header": table("# time_s value\n", "{t} {x}"),
    "index too": table(",Time (s),Amplitude\n", "{i},{t},{x}"),
    "trailing separator": table("t/s,Amplitude,\n", "{t},{x},"),
    "decimal comma": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "quoted decimal comma": table("Time (s),Amplitude\n", '"{t}"|"{x}"').replace(".", ",").replace("|", ","),
    "titles and empty rows": "Logger 12\nGain,20\n,\n" + CLEAN.replace("\n", "\n,\n"),
    "rate above": table("Sample rate (Hz):,4096\nValue\n", "{x}"),
    "typographer's minus": CLEAN.replace("-0", "\u22120"),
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
        (edited(edited(CLEAN, 1500, None), 20, "\n\n0.004394531,0") + "\n", "evenly .see row 1502"),
        (edited(CLEAN, 1000, None).replace("\n", "\n\n") + "\n", "evenly .see row 1999"),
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


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_table_reads_alike_in_every_ordinary_encoding(encoding):
    text = table("t (µs)\tAccélération (m/s²)\tSonde (°C)\n", "{ms}e3\t{x}\t{x}").replace("\n", "\r\n")
    recording = read(text.encode(encoding), name="a.txt")
    np.testing.assert_array_equal(recording.samples, [SAMPLES])
    assert recording.sample_rate == RATE and "'Sonde (°C)'" in recording.notes[0]


@pytest.mark.parametrize("form", ["milliseconds", "aligned", "trailing separator", "decimal comma", "rate above"])
def test_plain_rows_are_not_parsed_cell_by_cell(form, monkeypatch):
    monkeypatch.setattr(sample_rows, "parse_number", None)
    np.testing.assert_array_equal(parsed(TIMED[form]).samples, [SAMPLES])


@pytest.mark.parametrize(
    "heading", ["Ch2 (gain 20 dB)", "Ch2 gain 20 dB", "Sensor id 7", "High rate", "Mic (C)", "T", "Temp mic", "p (Pa)"]
)
def test_a_word_in_a_heading_drops_no_column(heading):
    recording = parsed(table(f"Time (s),Ch1,{heading}\n", "{t},{x},{x}"))
    assert (len(recording.samples), recording.notes) == (2, ())


@pytest.mark.parametrize(
    "heading", ["Probe (°C)", "probe_degC", "Temp (F)", "Temperature", "Battery (V)", "Flow [l/s]"]
)
def test_other_quantities_are_left_out_and_named(heading):
    recording = parsed(table(f"site,Time (s),{heading},Ch1\n", "Mill Lane,{t},11.5,{x}"))
    np.testing.assert_array_equal(recording.samples, [SAMPLES])
    assert f"'site' (text), {heading!r}" in recording.notes[0] and not recording.is_partial


def test_a_column_that_rises_for_a_while_is_sound():
    drifting = np.concatenate([np.linspace(-0.5, 0.5, 400), SAMPLES[400:]]).astype(np.float32)
    recording = parsed("".join(f"{a!s},{b!s}\n" for a, b in zip(drifting, SAMPLES, strict=True)), sample_rate=RATE)
    np.testing.assert_array_equal(recording.samples, [drifting, SAMPLES])


def test_a_column_that_begins_late_is_sound():
    rows = [f"{i / RATE},{x!s},{x if i >= 500 else ''!s}" for i, x in enumerate(SAMPLES)]
    late = parsed("Time (s),a,b\n" + "\n".join(rows) + "\n").samples[1]
    np.testing.assert_array_equal(late, np.where(np.arange(2000) >= 500, SAMPLES, np.nan))


@pytest.mark.parametrize("header", ["", "Timestamp,X,Y,Z\n", "Time (s)\n"])
def test_times_alone_are_no_recording(header):
    with pytest.raises(UnreadableError, match="no samples"):
        parsed(table(header, "{t}"), sample_rate=RATE)


def test_columns_are_chosen_by_heading_or_position():
    text = table("Time (s),Valve (g),Hydrant (g)\n", "{t},0.5,{x}")
    for columns in (["Hydrant (g)"], ["hydrant"], [2], ["2"]):
        recording = parsed(text, columns=columns)
        np.testing.assert_array_equal(recording.samples, [SAMPLES])
        assert recording.sample_rate == RATE and "'Valve (g)' (not chosen)" in recording.notes[0]
    with pytest.raises(UnreadableError, match=r"no column 'Pump'.*2 Hydrant"):
        parsed(text, columns=["Pump"])
    with pytest.raises(UnreadableError, match="not sound: 'Time"):
        parsed(text, columns=[0])


def test_uneven_times_are_passed_over_only_when_asked_and_the_recording_is_then_partial():
    recording = parsed(edited(CLEAN, 1000, None), columns=["Amplitude"], sample_rate=RATE)
    assert (recording.samples.shape, recording.is_partial) == ((1, 1999), True)


@pytest.mark.parametrize("cells", [["0.5 V"], ["0.5", "(0.5)", "(0.25)"]])
def test_samples_that_are_not_plain_numbers_are_missing_and_not_taken_for_text(cells):
    rows = [f"{row},{cell}\n" for row, cell in zip(table("", "{t},{x}").split(), cycle(cells))]
    recording = parsed("Time (s),a,b\n" + "".join(rows))
    assert recording.is_partial and "'b' (cells such as" in recording.notes[0]


def test_a_quote_hides_no_rows():
    text = edited(table("x,remark\n", "{x},a"), 400, '0.5,"open')
    with pytest.raises(UnreadableError, match="Row 400 opens a quote"):
        parsed(edited(text, 410, '0.5,shut"'), sample_rate=RATE)


def test_max_seconds_stops_the_parsing():
    with pytest.raises(UnreadableError, match="limit of"):
        parsed(edited(CLEAN, 1900, "0.46,OVER"), max_seconds=0.2)


def test_memory_does_not_follow_the_length_of_a_table(tmp_path, monkeypatch):
    monkeypatch.setattr("leakwise.reading.limits.SPOOL_BYTES", 100_000)
    monkeypatch.setattr("leakwise.reading.limits.BLOCK_SAMPLES", 10_000)
    (tmp_path / "long.csv").write_text(table("", "{x:.4f}") * 200)
    parsed(CLEAN)
    tracemalloc.start()
    with open_recording(tmp_path / "long.csv", sample_rate=RATE) as recording:
        assert sum(block.size for block in recording.blocks()) == 400_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6  # The text and its numbers each come to 3 MB.


@pytest.mark.parametrize(
    ("date", "is_sure"), [("14.03.2024", True), ("03/14/2024", True), ("14 Mar 2024", True), ("04/03/2024", False)]
)
def test_a_date_gives_the_start_only_if_it_has_one_reading(date, is_sure):
    recording = parsed(table("Time,x\n", date + " 02:00:0{t:.6f},{x}"))
    assert (recording.sample_rate, recording.start_time) == (RATE, datetime(2024, 3, 14, 2) if is_sure else None)
