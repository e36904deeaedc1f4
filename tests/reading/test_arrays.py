import io

import numpy as np
import pytest
import scipy.io
from nptdms import ChannelObject, TdmsWriter

from leakwise import UnreadableError, read
from leakwise.reading import limits

COUNTS = np.random.default_rng(1).integers(-9000, 9000, (2, 900), dtype=np.int16)
SAMPLES = COUNTS / 32768


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_SAMPLES", 500)


def saved(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def save_tdms(file, channels):
    with TdmsWriter(file) as writer:
        writer.write_segment([ChannelObject("group", name, *rest) for name, *rest in channels])


def test_raw_samples():
    frames = np.ascontiguousarray(COUNTS.T)
    packed = (frames.astype("<i4") << 16).view("u1").reshape(-1, 4)[:, 1:]
    for dtype, data in {"int16": frames, ">i2": frames.astype(">i2"), "int24": packed, "f8": SAMPLES.T}.items():
        recording = read(data.tobytes(), sample_rate=100, dtype=dtype, channels=2)
        np.testing.assert_array_equal(recording.samples, SAMPLES)
    assert "inside a frame" in read(frames.tobytes()[:-1], sample_rate=100, dtype="int16").notes[0]
    with pytest.raises(UnreadableError, match="--dtype"):
        read(frames.tobytes(), name="a.RAW", sample_rate=100)


@pytest.mark.parametrize("order", "CF")
def test_npy_is_channels_first_unless_told(order):
    for array, options in [(COUNTS, {}), (SAMPLES.astype(">f4"), {}), (COUNTS.T, {"channels": 2})]:
        data = saved(np.save, np.asarray(array, order=order))
        np.testing.assert_array_equal(read(data, sample_rate=100, **options).samples, SAMPLES)
    with pytest.raises(UnreadableError, match=r"\(channels, samples\)"):
        read(saved(np.save, np.asarray(COUNTS.T, order=order)), sample_rate=100)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{}]), "not real"),
        (np.arange(9), "full scale"),
        (np.ones(9) * 1j, "not real"),
        (np.ones((2,) * 3), "axes"),
    ],
)
def test_npy_that_holds_no_sound(array, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(saved(np.save, array), sample_rate=100)


def test_matlab_columns_are_channels_and_its_own_rate_wins():
    data = saved(scipy.io.savemat, {"y": SAMPLES.T, "Fs": 8000, "t": np.arange(900.0), "note": "valve"})
    recording = read(data, sample_rate=100)
    np.testing.assert_array_equal(recording.samples, SAMPLES)
    assert recording.sample_rate == 8000
    with pytest.raises(UnreadableError, match="left, right"):
        read(saved(scipy.io.savemat, {"left": SAMPLES[0], "right": SAMPLES[1], "fs": 8000}))
    with pytest.raises(UnreadableError, match="not real"):
        read(saved(scipy.io.savemat, {"y": SAMPLES[0] * 1j, "fs": 8000}))


def test_tdms_channels_rate_and_time():
    timing = {"wf_increment": 1 / 51200, "wf_start_time": np.datetime64("2024-02-03T04:05:06")}
    recording = read(saved(save_tdms, [("a", SAMPLES[0], timing), ("b", COUNTS[1], timing)]))
    np.testing.assert_array_equal(recording.samples, SAMPLES)
    assert (recording.sample_rate, recording.start_time.isoformat()) == (51200, "2024-02-03T04:05:06+00:00")
    assert "cut short" in read(saved(save_tdms, [("a", SAMPLES[0], timing)])[:-800]).notes[0]
    with pytest.raises(UnreadableError, match="differ in rate"):
        read(saved(save_tdms, [("a", SAMPLES[0], timing), ("b", SAMPLES[1], {"wf_increment": 0.1})]))
    with pytest.raises(UnreadableError, match="--rate"):
        read(saved(save_tdms, [("a", SAMPLES[0], {})]))
