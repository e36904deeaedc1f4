import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from leakwise import UnreadableError, read

RATE = 8000
TONE = 0.3 * np.sin(2 * np.pi * 440 * np.arange(3 * RATE) / RATE)


# FFmpeg's own MP3 encoder states a length that is 529 samples too long.
@pytest.mark.parametrize("name", ["a.m4a", "video.mp4", "video.mov", "lame.mp3"])
def test_sound_keeps_its_length_and_its_place(encode, name):
    recording = read(encode(name, TONE))
    assert recording.samples.shape == (1, len(TONE))
    assert np.std(recording.samples[0] - TONE) < 0.03


@pytest.mark.parametrize("zeros", [1, 1000, 200_000])
def test_zeros_after_the_tag_and_at_the_end_are_passed_over(encode, zeros):
    data = encode("no-length.mp3", TONE)
    tag_end = 10 + data[9]
    recording = read(data[:tag_end] + bytes(zeros) + data[tag_end:] + bytes(zeros), name="stick.wav")
    np.testing.assert_array_equal(recording.samples, read(data).samples)
    assert recording.notes == ()


@pytest.mark.parametrize("name", ["a.m4a", "mp3.wav", "a.webm"])
def test_a_tag_that_is_not_utf8_does_no_harm(encode, name):
    data = encode(name, TONE)
    latin = data.replace(b"Lavf", "Maße".encode("latin-1"))  # The encoder's name is the one tag that the file has.
    assert latin != data
    np.testing.assert_array_equal(read(latin).samples, read(data).samples)


def test_amr_is_read():
    random = np.random.default_rng(0)
    data = b"#!AMR\n" + b"".join(b"\x3c" + random.bytes(31) for _ in range(150))  # Frames of 20 ms at 12.2 kbit/s.
    recording = read(data)
    assert (recording.sample_rate, recording.duration_s, recording.notes) == (RATE, 3, ())


def test_a_closing_tag_is_not_damage(encode):
    assert read(encode("tagged.mp3", TONE) + b"TAG" + b"valve 7".ljust(125)).notes == ()


def test_sound_after_damage_keeps_its_time(encode):
    data = bytearray(encode("a.m4a", TONE))
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    recording = read(data)
    assert (recording.duration_s, recording.is_partial) == (3, True)
    assert np.isnan(recording.samples).any() and np.std(recording.samples[0, -4000:] - TONE[-4000:]) < 0.03


def test_a_second_sound_track_is_reported(encode):
    recording = read(encode("two-tracks.mp4", TONE))
    assert recording.is_partial and "2 sound tracks" in recording.notes[0]


@pytest.mark.parametrize("name", ["list.m4a", "list.m3u8", "list"])
@pytest.mark.parametrize("start", ["", "ID3\x03\0\0\0\0\0\0"])
def test_a_playlist_opens_no_file_and_no_address(encode, tmp_path, monkeypatch, name, start):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp3").write_bytes(encode("tagged.mp3", TONE))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.mp3"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        for text in (hls.format("other.mp3"), hls.format(address), "ffconcat version 1.0\nfile other.mp3\n"):
            with pytest.raises(UnreadableError):
                read((start + text + "\0").encode(), name=name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_lossless_audio_loads_neither_ffmpeg_nor_the_table_libraries(encode, tmp_path):
    for name in ("pcm.wav", "a.flac"):
        (tmp_path / name).write_bytes(encode(name, TONE))
    program = (
        "import sys, leakwise; [leakwise.read(path) for path in sys.argv[1:]]; "
        "print({'av', 'pyarrow', 'charset_normalizer'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, *map(os.fspath, tmp_path.iterdir())]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"
