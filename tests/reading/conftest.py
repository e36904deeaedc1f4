"""One sound in every format, for the tests that hold all formats to one rule."""

import io

import av
import h5py
import numpy as np
import pyarrow.parquet
import pytest
import scipy.io
import soundfile
from nptdms import ChannelObject, TdmsWriter

RATE = 8000


def by_soundfile(format, subtype="PCM_16"):
    return lambda file, x: soundfile.write(file, x, RATE, subtype, format=format)


def by_ffmpeg(format, codec, bit_rate=32_000, video=None, tracks=1, **options):
    def save(file, x):
        with av.open(file, "w", format=format, options=options) as container:
            picture = video and container.add_stream(video, rate=5, width=32, height=32)
            streams = [container.add_stream(codec, rate=RATE, layout="mono", bit_rate=bit_rate) for _ in range(tracks)]
            for stream in streams:
                frame = av.AudioFrame.from_ndarray(x[None].astype(np.float32), format="fltp", layout="mono")
                frame.sample_rate, frame.pts = RATE, 0
                container.mux(stream.encode(frame) + stream.encode(None))
            if picture:
                black = np.zeros((32, 32, 3), np.uint8)
                for _ in range(5 * len(x) // RATE):
                    container.mux(picture.encode(av.VideoFrame.from_ndarray(black)))
                container.mux(picture.encode(None))

    return save


def save_tdms(file, x):
    with TdmsWriter(file) as writer:
        for part in np.array_split(x, 3):
            writer.write_segment([ChannelObject("rig", "a", part, {"wf_increment": 1 / RATE})])


def save_hdf5(file, x):
    with h5py.File(file, "w") as root:
        root.create_dataset("x", data=x).attrs["fs"] = RATE


def save_text(header, row):
    return lambda file, x: file.write((header + "".join(row.format(t=i / RATE, x=v) for i, v in enumerate(x))).encode())


LVM_HEADER = "LabVIEW Measurement\t\nX_Columns\tNo\nDelta_X\t1.250000E-4\n***End_of_Header***\nX_Value\ta\tComment\n"
SAVERS = {
    "pcm.wav": by_soundfile("WAV"),
    "rf64.wav": by_soundfile("RF64"),
    "ulaw.wav": by_soundfile("WAV", "ULAW"),
    "a.flac": by_soundfile("FLAC"),
    "a.aiff": by_soundfile("AIFF"),
    "a.au": by_soundfile("AU"),
    "a.caf": by_soundfile("CAF"),
    "alac.caf": by_ffmpeg("caf", "alac"),
    "a.w64": by_soundfile("W64"),
    "vorbis.ogg": by_soundfile("OGG", "VORBIS"),
    "lame.mp3": by_soundfile("MP3", None),
    "tagged.mp3": by_ffmpeg("mp3", "libmp3lame"),
    "no-length.mp3": by_ffmpeg("mp3", "libmp3lame", write_xing="0"),
    "mp3.wav": by_ffmpeg("wav", "libmp3lame"),
    "a.opus": by_ffmpeg("ogg", "libopus"),
    "a.aac": by_ffmpeg("adts", "aac"),
    "a.m4a": by_ffmpeg("ipod", "aac"),
    "fragmented.mp4": by_ffmpeg("mp4", "aac", movflags="empty_moov", frag_duration="700000"),
    "video.mp4": by_ffmpeg("mp4", "aac", video="mpeg4"),
    "video.mov": by_ffmpeg("mov", "pcm_s16le", video="mpeg4"),
    "video.avi": by_ffmpeg("avi", "pcm_s16le", video="mpeg4"),
    "a.webm": by_ffmpeg("webm", "libopus"),
    "a.wma": by_ffmpeg("asf", "wmav2"),
    "a.npy": np.save,
    "a.mat": lambda file, x: scipy.io.savemat(file, {"fs": RATE, "x": x}),
    "a.h5": save_hdf5,
    "a.tdms": save_tdms,
    "a.parquet": lambda file, x: pyarrow.parquet.write_table(pyarrow.table({"x": x}), file),
    "timed.csv": save_text("Time (s),x\n", "{t:.6f},{x:.5f}\n"),
    "bare.csv": save_text("x\n", "{x:.5f}\n"),
    "a.lvm": save_text(LVM_HEADER, "\t{x:.5f}\n"),
}
OTHERS = {"two-tracks.mp4": by_ffmpeg("mp4", "aac", tracks=2)}


@pytest.fixture(scope="session")
def encode():
    """Gives the bytes of samples at 8 kHz, in the format that a name stands for."""

    def encode(name, samples):
        file = io.BytesIO()
        (SAVERS | OTHERS)[name](file, samples)
        return file.getvalue()

    return encode


@pytest.fixture(params=SAVERS)
def name(request):
    return request.param
