"""The one rule: what is read is all the sound in the file, or the recording says what is missing."""

import errno
import io
import signal
from functools import cache
from itertools import count

import numpy as np
import pytest

from leakwise import UnreadableError, read
from leakwise.reading import limits
from leakwise.reading.source import CallbackFile

RATE = 8000
SECONDS = 3
SLACK_S = 0.3  # Lossy encoders add a delay, and fill up their last frame.
# These state no length, so that a cut between frames, rows or segments leaves a whole, shorter file.
WITHOUT_LENGTH = {"no-length.mp3", "a.aac", "fragmented.mp4", "timed.csv", "bare.csv", "a.lvm"}
JOINED_WHOLE = {"a.flac", "vorbis.ogg", "a.opus", "lame.mp3", "tagged.mp3", "no-length.mp3", "a.aac", "a.tdms"}


@pytest.fixture(scope="module")
def files(encode):
    @cache
    def files(name):
        return [encode(name, np.random.default_rng(seed).normal(0, 0.05, SECONDS * RATE)) for seed in (0, 1)]

    return files


@pytest.fixture
def random(name):
    return np.random.default_rng(list(name.encode()))


def attempt(data, name):
    try:
        recording = read(data, name=name, sample_rate=RATE)
    except UnreadableError as refusal:
        assert str(refusal).startswith(name)
        return None
    assert recording.notes or not recording.is_partial
    return recording


class Failing(io.BytesIO):
    """Fails once, on the first read after `good_bytes` have been served. A retry would succeed."""

    def __init__(self, data, good_bytes=np.inf, fail=None):
        super().__init__(data)
        self.served, self._good_bytes, self._fail = 0, good_bytes, fail

    def read(self, size=-1):
        if self.served >= self._good_bytes:
            self._good_bytes = np.inf
            return self._fail()
        data = super().read(min(size, 1500))  # As a socket does.
        self.served += len(data)
        return data


def raising(error):
    def fail():
        raise error

    return fail


def test_a_whole_file_is_read_whole(files, name):
    recording = attempt(files(name)[0], name)
    assert recording.duration_s == pytest.approx(SECONDS, abs=SLACK_S)
    assert (recording.notes, bool(np.isfinite(recording.samples).all())) == ((), True)
    assert 0.01 < recording.samples.std() < 0.06
    assert attempt(files(name)[0], "upload").duration_s == recording.duration_s


@pytest.mark.parametrize("parts", [(0, 1), (0, 0), (1, 0, 1)], ids=str)
def test_joined_files_are_read_whole_or_say_so(files, name, parts):
    recording = attempt(b"".join(files(name)[part] for part in parts), name)
    if name in JOINED_WHOLE:
        assert not recording.is_partial
    if recording and not recording.is_partial:
        assert recording.duration_s == pytest.approx(SECONDS * len(parts), abs=SLACK_S * len(parts))


def test_a_file_cut_short_says_so_or_is_read_to_its_end(files, name, random):
    data = files(name)[0]
    for size in random.integers(1, len(data), 12):
        recording = attempt(data[:size], name)
        if recording and not recording.is_partial:
            on_disk_s = SECONDS * (size / len(data) if name in WITHOUT_LENGTH else 1)
            assert recording.duration_s > on_disk_s - SLACK_S, size


def test_a_file_joined_to_one_cut_short_is_read_or_reported(files, name, random):
    first, second = files(name)
    for size in random.integers(len(first) // 3, len(first), 4):
        recording = attempt(first[:size] + second, name)
        if recording and not recording.is_partial:
            assert recording.duration_s > SECONDS * (1 + size / len(first)) - 2 * SLACK_S, size


@pytest.mark.parametrize(
    ("fail", "raised", "message"),
    [
        (raising(OSError(errno.EIO, "Input/output error")), UnreadableError, "could not be read .Input/output"),
        (raising(RuntimeError("503")), UnreadableError, "could not be read .RuntimeError: 503"),
        (lambda: b"", UnreadableError, "ends sooner"),
        (raising(KeyboardInterrupt()), KeyboardInterrupt, None),
    ],
    ids=["disk", "server", "early end", "Ctrl-C"],
)
def test_a_read_error_is_never_the_end_of_the_file(files, name, random, fail, raised, message, capfd):
    data = files(name)[0]
    read(whole := Failing(data), name=name, sample_rate=RATE)
    for good_bytes in random.integers(0, whole.served - 1500, 3):
        with pytest.raises(raised, match=message):
            read(Failing(data, good_bytes, fail), name=name, sample_rate=RATE)
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", ["a.flac", "a.aiff", "tagged.mp3"])
def test_ctrl_c_that_a_callback_swallows_still_stops_the_reading(files, name, monkeypatch):
    def interrupted(self, size):
        if next(calls) == 1:
            signal.raise_signal(signal.SIGINT)
        return unguarded(self, size)

    calls, unguarded = count(), CallbackFile.read
    monkeypatch.setattr(CallbackFile, "read", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            read(files(name)[0])
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("name", ["a.flac", "vorbis.ogg", "tagged.mp3", "a.aac", "a.m4a", "a.webm", "a.wma"])
@pytest.mark.parametrize("where", [0.5, 0.72])
def test_damage_inside_a_compressed_file_is_reported(files, name, where, random, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_SAMPLES", 5000)
    data = bytearray(files(name)[0])
    start, size = int(where * len(data)), len(data) // 5
    data[start : start + size] = random.bytes(size)
    recording = attempt(data, name)
    assert recording is None or recording.is_partial


@pytest.mark.parametrize("name", ["pcm.wav", "a.flac", "vorbis.ogg", "tagged.mp3", "a.webm", "a.tdms"])
def test_a_recording_read_in_part_is_never_cleared(encode, sounds, water, name):
    data = encode(name, sounds.street(20))
    usual = water.learn_baseline([water.score_file(data, name=name)])
    assert water.score_file(data, name=name, baseline=usual).verdict == "no_leak"
    result = water.score_file(data[: len(data) * 4 // 5], name=name, baseline=usual)
    assert result.status == "ok" and result.verdict != "no_leak" and "cut short" in result.message
