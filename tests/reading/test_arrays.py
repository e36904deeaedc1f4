import io
from pathlib import Path

import h5py
import numpy as np
import pyarrow
import pyarrow.parquet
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
        (COUNTS.astype(np.int64), "full scale"),
        (np.arange(900.0), "no samples"),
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
    with pytest.raises(UnreadableError, match="not real"):
        read(saved(scipy.io.savemat, {"y": SAMPLES[0] * 1j, "fs": 8000}))


def test_tdms_channels_rate_and_time():
    timing = {"wf_increment": 1 / 51200, "wf_start_time": np.datetime64("2024-02-03T04:05:06")}
    recording = read(saved(save_tdms, [("a", SAMPLES[0], timing), ("b", COUNTS[1], timing)]))
    np.testing.assert_array_equal(recording.samples, SAMPLES)
    assert (recording.sample_rate, recording.start_time.isoformat()) == (51200, "2024-02-03T04:05:06+00:00")
    assert "cut short" in read(saved(save_tdms, [("a", SAMPLES[0], timing)])[:-800]).notes[0]
    with pytest.raises(UnreadableError, match="--rate"):
        read(saved(save_tdms, [("a", SAMPLES[0], {})]))


TIMES = np.arange(900) / 8000
START = np.datetime64("2024-02-03T04:05:06")


def save_hdf5(file, datasets, userblock_size=0, **attributes):
    with h5py.File(file, "w", userblock_size=userblock_size) as root:
        root.attrs.update(attributes)
        for name, (values, own) in datasets.items():
            root.create_dataset(name, data=values).attrs.update(own)


def save_parquet(file, columns, **metadata):
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), file, row_group_size=400)


def as_matlab_73(data):
    return b"MATLAB 7.3 MAT-file".ljust(512) + data[512:]


DOUBLE = {"MATLAB_class": np.bytes_("double")}
RECORDS = np.rec.fromarrays([TIMES, *SAMPLES], names="time,a,b")
TWO_CHANNELS = {
    "MATLAB vectors": saved(scipy.io.savemat, {"left": SAMPLES[0], "right": COUNTS[1], "fs": 8000}),
    "MATLAB rows": saved(scipy.io.savemat, {"y": SAMPLES, "fs": 8000}, do_compression=True),
    "MATLAB time column": saved(scipy.io.savemat, {"data": np.vstack([TIMES, SAMPLES]).T}),
    "MATLAB struct": saved(scipy.io.savemat, {"fs": 1, "run": {"data": {"y": SAMPLES.T}, "SampleRate": 8000}}),
    "MATLAB cells": saved(scipy.io.savemat, {"y": np.array([*SAMPLES, "x"], object), "Fs": 8000}),
    "MATLAB 7.3": as_matlab_73(
        saved(
            save_hdf5,
            {
                "run/y": (SAMPLES, DOUBLE),
                "run/fs": ([[8000.0]], DOUBLE),
                "note": (np.full((900, 1), 97, "u2"), {"MATLAB_class": np.bytes_("char")}),
            },
            userblock_size=512,
        )
    ),
    "HDF5 attribute": saved(save_hdf5, {"y": (COUNTS.T, {"sample_rate": 8000})}),
    "HDF5 root attribute": saved(save_hdf5, {"g/a": (SAMPLES[0], {}), "g/b": (SAMPLES[1], {})}, fs=8000),
    "HDF5 times": saved(save_hdf5, {"x": (TIMES * 1e3, {"units": "ms"}), "y": (SAMPLES, {"units": "g"})}),
    "HDF5 records": saved(save_hdf5, {"table": (RECORDS, {})}),
    "Parquet times": saved(save_parquet, {"time_s": TIMES, "a": SAMPLES[0], "b": COUNTS[1]}),
    "Parquet clock": saved(
        save_parquet, {"a": SAMPLES[0], "b": SAMPLES[1], "at": START + np.arange(900) * np.timedelta64(125_000, "ns")}
    ),
    "Parquet metadata": saved(save_parquet, {"a": SAMPLES[0], "b": SAMPLES[1]}, sample_rate="8000"),
    "NumPy time row": saved(np.save, np.vstack([TIMES, SAMPLES])),
    "TDMS milliseconds": saved(
        save_tdms,
        [(name, x, {"wf_increment": 0.125, "wf_xunit_string": "ms"}) for name, x in zip("ab", SAMPLES, strict=True)],
    ),
    "TDMS time channel": saved(
        save_tdms, [("Time", TIMES, {"unit_string": "s"}), ("a", SAMPLES[0]), ("b", SAMPLES[1])]
    ),
}


@pytest.mark.parametrize("form", TWO_CHANNELS)
def test_every_series_that_is_not_time_is_a_channel(form):
    recording = read(TWO_CHANNELS[form])
    np.testing.assert_array_equal(recording.samples, SAMPLES)
    assert (recording.sample_rate, recording.notes, recording.channel_offsets_s) == (8000, (), (0, 0))


def test_parquet_clock_times_give_the_start():
    assert read(TWO_CHANNELS["Parquet clock"]).start_time.isoformat() == "2024-02-03T04:05:06"


def test_a_channel_in_another_unit_is_left_out_and_named():
    timing = {"wf_increment": 1 / 8000}
    data = saved(save_tdms, [("a", SAMPLES[0], timing), ("probe", SAMPLES[1], timing | {"unit_string": "Deg C"})])
    recording = read(data)
    np.testing.assert_array_equal(recording.samples, SAMPLES[:1])
    assert "'probe' (in Deg C)" in recording.notes[0] and not recording.is_partial
    np.testing.assert_array_equal(read(data, columns=["probe", "a"]).samples, SAMPLES[::-1])


@pytest.mark.parametrize(("other_rate", "is_partial"), [(10, False), (4000, True)])
def test_a_channel_at_another_rate_is_missing_if_it_may_be_sound(other_rate, is_partial):
    channels = [("b", SAMPLES[1], {"wf_increment": 1 / other_rate}), ("a", SAMPLES[0], {"wf_increment": 1 / 8000})]
    data = saved(save_tdms, channels)
    recording = read(data)
    np.testing.assert_array_equal(recording.samples, SAMPLES[:1])
    assert "'b'" in recording.notes[0] and recording.is_partial == is_partial
    chosen = read(data, columns=["b"])
    assert (chosen.sample_rate, chosen.is_partial) == (other_rate, False)


def test_tdms_channels_keep_their_own_start():
    timing = {"wf_increment": 1 / 8000, "wf_start_time": START, "wf_start_offset": 2.0}
    later = timing | {"wf_start_time": START + np.timedelta64(250, "ms"), "wf_start_offset": 2.5}
    recording = read(saved(save_tdms, [("a", SAMPLES[0], later), ("b", SAMPLES[1], timing)]))
    assert (recording.start_time.isoformat(), recording.channel_offsets_s) == ("2024-02-03T04:05:08+00:00", (0.75, 0))


def test_a_tdms_spectrum_is_not_sound():
    with pytest.raises(UnreadableError, match="spectrum"):
        read(saved(save_tdms, [("a", SAMPLES[0], {"wf_increment": 0.001, "wf_xunit_string": "Hz"})]))


def test_a_matlab_function_workspace_is_not_sound():
    sample = Path(scipy.io.__file__).parent / "matlab/tests/data/sqr.mat"
    if not sample.exists():
        pytest.skip("this SciPy was installed without its test data")
    with pytest.raises(UnreadableError, match="no samples"):
        read(sample, sample_rate=8000)


def test_settings_beside_a_signal_are_named_and_arrays_that_may_be_sound_are_missing():
    variables = {"y": SAMPLES[0], "fs": 8000, "calibration": [0.5, 0.1, 0.7]}
    recording = read(saved(scipy.io.savemat, variables))
    assert "'calibration'" in recording.notes[0] and not recording.is_partial
    assert read(saved(scipy.io.savemat, variables | {"cube": np.ones((9, 9, 9))})).is_partial


def test_a_matlab_file_is_measured_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MATLAB_BYTES", 50_000)
    with pytest.raises(UnreadableError, match="unpacks"):
        read(saved(scipy.io.savemat, {"s": {"y": np.zeros(10_000)}}, do_compression=True))


def test_hdf5_opens_no_other_file(tmp_path):
    save_hdf5(tmp_path / "other.h5", {"y": (SAMPLES[1], {})})
    SAMPLES[1].tofile(tmp_path / "other.bin")
    with h5py.File(tmp_path / "a.h5", "w") as root:
        root["y"] = SAMPLES[0]
        root["linked"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "y")
        root.create_dataset("stored", (900,), "f8", external=[(str(tmp_path / "other.bin"), 0, 7200)])
    recording = read(tmp_path / "a.h5", sample_rate=8000)
    np.testing.assert_array_equal(recording.samples, SAMPLES[:1])
    assert recording.is_partial and recording.notes[0].count("another file") == 2
