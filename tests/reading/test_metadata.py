import io
import struct

import numpy as np
import pytest
import soundfile

from leakwise import UnreadableError, read
from leakwise.reading import limits

COUNTS = np.random.default_rng(4).integers(-9000, 9000, 1000, dtype=np.int16)
COMMENT = "Recorded at 02:00:00 04/03/2024 (UTC-3:30) by AudioMoth 0123456789ABCDEF at medium gain."


def encoded(counts=COUNTS, rate=19200, comment=None, format="WAV", **chunks):
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", rate, 1, "PCM_16", format=format) as sound:
        if comment:
            sound.comment = comment
        sound.write(counts)
    return file.getvalue() + b"".join(
        name.encode() + struct.pack("<I", len(body)) + body for name, body in chunks.items()
    )


def test_guano_outranks_the_name_and_a_pattern_outranks_both():
    data = encoded(guan=b"GUANO|Version: 1.0\nTimestamp: 2023-05-06 02:03:04-04:00\nSerial: S4A1\n")
    recording = read(data, name="20200101_000000_07-08-2021.wav")
    assert (recording.start_time.isoformat(), recording.device) == ("2023-05-06T02:03:04-04:00", "S4A1")
    assert read(data, name="20200101_07-08-2021.wav", time_pattern="%d-%m-%Y").start_time.month == 8


@pytest.mark.parametrize(("written", "zone"), [("-0500", "-05:00"), ("-05", "-05:00"), ("Z", "+00:00"), ("", "")])
def test_guano_keeps_its_zone(written, zone):
    data = encoded(guan=f"GUANO|Version: 1.0\nTimestamp: 2022-08-15 21:34:14{written}\0".encode())
    assert read(data).start_time.isoformat() == "2022-08-15T21:34:14" + zone


@pytest.mark.parametrize(
    ("fields", "rate"),
    [
        ("TE: 10", 192_000),
        ("TE: 10\nSamplerate: 192000", 192_000),
        ("TE: 10\nSamplerate: 19200", 19_200),
        ("TE: 1\nSamplerate: 384000", 19_200),
    ],
)
def test_time_expansion_is_undone(fields, rate):
    assert read(encoded(guan=f"GUANO|Version: 1.0\n{fields}".encode())).sample_rate == rate


def test_a_time_expansion_that_is_no_number_is_refused():
    with pytest.raises(UnreadableError, match="TE: 'ten'"):
        read(encoded(guan=b"TE: ten"))


@pytest.mark.parametrize("separator", "-_:. ")
def test_broadcast_wav_may_use_any_separator(separator):
    stamp = "2024-03-0422-30-15".replace("-", separator).encode()
    assert read(encoded(bext=bytes(320) + stamp + bytes(264))).start_time.isoformat() == "2024-03-04T22:30:15"


def test_a_broadcast_date_with_no_time_leaves_the_time_to_the_name():
    data = encoded(bext=bytes(320) + b"2024-03-04" + bytes(272))
    assert read(data, name="20240304_0230.wav").start_time.isoformat() == "2024-03-04T02:30:00"


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
@pytest.mark.parametrize("block_samples", [100, 1100, 1 << 20])
def test_a_triggered_audiomoth_recording_has_gaps(monkeypatch, format, block_samples):
    monkeypatch.setattr(limits, "BLOCK_SAMPLES", block_samples)
    marker = np.int16([1, -1, 1] + [-1] * 29 + [0] * 224)  # Five times its own length.
    counts = np.concatenate([COUNTS, marker, COUNTS, marker])
    recording = read(encoded(counts, comment=COMMENT + " Amplitude threshold was 1024.", format=format))
    np.testing.assert_array_equal(recording.samples[0], np.tile(np.append(COUNTS / 32768, [np.nan] * 1280), 2))
    assert recording.is_partial and "triggered" in recording.notes[0]
    assert (recording.start_time.isoformat(), recording.device) == ("2024-03-04T02:00:00-03:30", "0123456789ABCDEF")


def test_a_trigger_that_never_closed_loses_nothing():
    recording = read(encoded(comment=COMMENT), name="20240304_020000T.WAV")
    np.testing.assert_array_equal(recording.samples[0], COUNTS / 32768)
    assert not recording.is_partial
