import numpy as np
import pytest

from leakwise import UnreadableError, read

RATE = 4096
SAMPLES = np.random.default_rng(3).normal(0, 0.1, (2, 1200)).round(6)


def lvm(times="One", segments=1, step="2.441406E-4", units=("g", "V"), separator="\t", point="."):
    gap = "\t\t" if times == "Multi" else "\t"

    def field(name, a, b=None):
        return f"{name}\t{a}{gap}{b or a}\t"

    lines = ["LabVIEW Measurement\t", "Writer_Version\t2", f"Separator\t{'Comma' if separator == ',' else 'Tab'}"]
    lines += ["Decimal_Separator\t.", f"X_Columns\t{times}", "Date\t2020/01/01", "***End_of_Header***\t"]
    for rows in np.split(np.arange(1200), segments):
        lines += ["\t", "Channels\t2\t\t", field("Samples", len(rows)), field("Date", "2024/03/04")]
        lines += [field("Time", "02:30:15.2500000000000000001", "02:30:15.5"), field("Y_Unit_Label", *units)]
        lines += [field("X_Dimension", "Time"), field("X0", "0.0000000000000000E+0"), field("Delta_X", step)]
        lines += ["***End_of_Header***\t\t\t", "X_Value\ta\t" + "X_Value\t" * (times == "Multi") + "b\tComment"]
        for row in rows:
            time = "" if times == "No" else f"{row / RATE:.6f}"
            cells = [time, f"{SAMPLES[0, row]:.6f}", *[time] * (times == "Multi"), f"{SAMPLES[1, row]:.6f}"]
            lines.append("\t".join(cells + ["valve shut"] * int(row == 7)))
    return ("\r\n".join(lines) + "\r\n").replace("\t", separator).replace(".", point).encode("cp1252")


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"times": "No"},
        {"times": "Multi"},
        {"segments": 3},
        {"separator": ","},
        {"point": ","},
        {"step": "0.000244"},
    ],
    ids=str,
)
def test_every_layout_gives_the_same_recording(form):
    recording = read(lvm(**form))
    np.testing.assert_array_equal(recording.samples, SAMPLES.astype(np.float32))
    assert (recording.sample_rate, recording.notes) == (RATE, ())
    assert (recording.start_time.isoformat(), recording.channel_offsets_s) == ("2024-03-04T02:30:15.250000", (0, 0.25))


def test_a_channel_in_another_unit_is_left_out():
    recording = read(lvm(units=("°C", "g")))
    np.testing.assert_array_equal(recording.samples, SAMPLES[1:].astype(np.float32))
    assert "'a' (in °C)" in recording.notes[0]


def test_a_step_rounded_too_coarsely_gives_no_rate():
    with pytest.raises(UnreadableError, match="--rate"):
        read(lvm(times="No", step="0.000039"))


def test_segments_of_other_channels_are_not_run_together():
    with pytest.raises(UnreadableError, match="segments differ"):
        read(lvm(times="No", segments=2).replace(b"\ta\t", b"\tc\t", 1))


@pytest.mark.parametrize("segments", [1, 3])
def test_fewer_rows_than_stated_are_reported(segments):
    assert read(b"".join(lvm(segments=segments).splitlines(keepends=True)[:-100])).is_partial
