import io
import os
import struct
import tracemalloc
import wave

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from leakwise import LeakwiseError, UnreadableError, read
from leakwise.reading import limits, open_recording

COUNTS = np.random.default_rng(0).integers(-9000, 9000, (2, 8000), dtype=np.int16)
SAMPLES = COUNTS / np.float32(32768)


def encoded(samples=COUNTS, rate=4000, format="WAV", subtype="PCM_16", **options):
    file = io.BytesIO()
    soundfile.write(file, samples.T, rate, subtype, format=format, **options)
    return file.getvalue()


def with_chunk(data, name, body):
    return data + name + struct.pack("<I", len(body)) + body


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_SAMPLES", 1002)


@pytest.mark.parametrize(
    ("format", "subtype", "endian"),
    [("WAV", subtype, "FILE") for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
    + [(format, "PCM_24", "FILE") for format in ("WAVEX", "RF64", "W64", "FLAC", "AIFF", "CAF", "AU")]
    + [("WAV", "PCM_16", "BIG")],
)
def test_lossless_forms_give_the_same_blocks(small_blocks, format, subtype, endian):
    data = encoded(COUNTS if "PCM" in subtype else SAMPLES, format=format, subtype=subtype, endian=endian)
    with open_recording(data, sample_rate=123) as recording:
        blocks = list(recording.blocks())
        assert (recording.sample_rate, recording.channels, recording.notes) == (4000, 2, ())
    assert all(b.dtype == np.float32 and b.flags.c_contiguous and b.size <= 1002 for b in blocks)
    np.testing.assert_array_equal(np.concatenate(blocks, axis=1), SAMPLES)


@pytest.mark.parametrize(("format", "subtype"), [("MP3", None), ("OGG", "VORBIS"), ("WAV", "ULAW")])
def test_lossy_forms_decode_in_blocks_as_they_do_whole(small_blocks, format, subtype):
    data = encoded(SAMPLES, 8000, format, subtype)
    recording = read(data)
    np.testing.assert_allclose(recording.samples, soundfile.read(io.BytesIO(data))[0].T, atol=1e-5)
    assert recording.notes == ()


@pytest.mark.parametrize("format", ["WAV", "RF64", "FLAC", "AIFF", "OGG", "MP3", "AU", "W64", "CAF"])
def test_a_file_cut_short_is_never_read_in_silence(format):
    data = encoded(np.tile(SAMPLES, 10), 8000, format, None)
    try:
        assert "cut short" in read(data[: len(data) * 2 // 3]).notes[0]
    except UnreadableError as error:
        assert format == "CAF", error


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 2 * COUNTS.nbytes])
def test_a_wrong_data_size_gives_the_frames_on_disk_and_a_note(tmp_path, size):
    data = encoded()
    (tmp_path / "a.wav").write_bytes(damaged := data[:40] + struct.pack("<I", size) + data[44:])
    recording = read(tmp_path / "a.wav")
    np.testing.assert_array_equal(recording.samples, SAMPLES)
    assert (len(recording.notes), recording.is_partial) == (1, size == 2 * COUNTS.nbytes)
    assert (tmp_path / "a.wav").read_bytes() == damaged


def test_bytes_past_a_stale_size_are_reported():
    data = encoded()
    recording = read(data[:40] + struct.pack("<I", 4000) + data[44:])
    assert recording.samples.shape == (2, 1000)
    assert "28,000 bytes" in recording.notes[0]


@pytest.mark.parametrize("format", ["WAV", "AIFF", "FLAC"])
@pytest.mark.parametrize("tail", [bytes(9000), b"TAG" + b"x" * 125], ids=["padding", "tag"])
def test_padding_and_tags_are_not_missing_sound(format, tail):
    recording = read(encoded(format=format) + tail)
    np.testing.assert_array_equal(recording.samples, SAMPLES)
    assert recording.notes == ()


def test_a_chunk_after_empty_data_is_not_sound():
    with pytest.raises(UnreadableError, match="no samples"):
        read(with_chunk(encoded(COUNTS[:, :0]), b"LIST", b"INFO" + bytes(400)))


@given(st.sampled_from(["WAV", "RF64", "FLAC", "AIFF"]), st.integers(0, 110), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_raises_nothing_but_unreadable(format, position, junk):
    data = bytearray(encoded(COUNTS[:, :500], format=format))
    data[position : position + len(junk)] = junk
    try:
        assert read(data, name="x.wav", max_seconds=60).samples.size
    except UnreadableError as error:
        assert str(error).startswith("x.wav: ")


def test_each_fault_of_a_path_is_named(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("hello\n")
    (tmp_path / "phone.m4a").write_bytes(b"\0\0\0 ftypM4A ")
    (tmp_path / "link.wav").symlink_to(tmp_path / "nowhere")
    (tmp_path / "folder.wav").mkdir()
    os.mkfifo(tmp_path / "pipe.wav")
    causes = {"empty.wav": "empty", "text.wav": "holds text", "phone.m4a": "cut short", "link.wav": "link"}
    for name, cause in (causes | {"folder.wav": "folder", "pipe.wav": "pipe", "absent.wav": "No such"}).items():
        with pytest.raises(UnreadableError, match=f"{name}: .*{cause}"):
            read(tmp_path / name)


def test_file_objects_are_left_open_and_need_not_seek():
    class Pipe:
        read = io.BytesIO(encoded()).read

    np.testing.assert_array_equal(read(Pipe()).samples, SAMPLES)
    for data in (encoded(), encoded(format="FLAC"), b"0.5\n0.25\n0.125\n"):
        file = io.BytesIO(data)
        read(file, sample_rate=4000)
        assert not file.closed


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
def test_max_seconds_stops_the_decoding(small_blocks, format):
    assert read(encoded(format=format), max_seconds=2).duration_s == 2
    frames = 0
    with pytest.raises(UnreadableError, match=r"limit of 0\.5 s"):  # noqa: SIM117
        with open_recording(encoded(format=format), max_seconds=0.5) as recording:
            for block in recording.blocks():
                frames += block.shape[1]
    assert frames <= 2000


def test_limits_are_refused(monkeypatch):
    with pytest.raises(UnreadableError, match="65 channels"):
        read(encoded(np.zeros((65, 10))))
    with pytest.raises(UnreadableError, match="2,000,000 Hz"):
        read(encoded(rate=2_000_000))
    monkeypatch.setattr(limits, "MAX_READ_SAMPLES", 1000)
    with pytest.raises(UnreadableError, match="score_file"):
        read(encoded())


@pytest.mark.parametrize(
    "option",
    [
        {"sample_rate": 0},
        {"sample_rate": np.nan},
        {"dtype": "int64"},
        {"dtype": "pcm"},
        {"channels": 0},
        {"columns": "ab"},
    ],
)
def test_a_wrong_option_is_not_blamed_on_the_file(option):
    with pytest.raises(LeakwiseError, match=next(iter(option))) as error:
        read(encoded(), **option)
    assert not isinstance(error.value, UnreadableError)


def test_memory_does_not_follow_the_length_of_a_file(tmp_path):
    with wave.open(str(tmp_path / "hour.wav"), "wb") as file:
        file.setparams((1, 2, 4000, 0, "NONE", ""))
        for _ in range(1800):
            file.writeframesraw(COUNTS[0].tobytes())
    read(encoded())
    tracemalloc.start()
    with open_recording(tmp_path / "hour.wav") as recording:
        assert sum(block.size for block in recording.blocks()) == 3600 * 4000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # The samples come to 58 MB.
