"""From files to samples: recordings in every supported form, folders of them, and the tables that describe them."""

from leakwise.reading.labels import LabelledRecording, read_labels
from leakwise.reading.limits import MAX_CHANNELS, MAX_SAMPLE_RATE
from leakwise.reading.recording import OpenRecording, ReadingOptions, Recording, open_recording, read
from leakwise.reading.scan import find_recordings
from leakwise.reading.tables import Row, read_table

__all__ = [
    "MAX_CHANNELS",
    "MAX_SAMPLE_RATE",
    "LabelledRecording",
    "OpenRecording",
    "ReadingOptions",
    "Recording",
    "Row",
    "find_recordings",
    "open_recording",
    "read",
    "read_labels",
    "read_table",
]
