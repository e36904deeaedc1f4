"""Limits of size. Each is checked before the work that it bounds."""

MAX_CHANNELS = 64
MAX_SAMPLE_RATE = 1_000_000  # Hz.
MIN_SAMPLE_RATE = 1  # Hz.
LOWEST_SOUND_RATE = 100  # Hz. A slower column is a log of readings.

BLOCK_SAMPLES = 1 << 20  # Over all channels.
MAX_READ_SAMPLES = 1 << 30  # What `read` returns in one array: 4 GiB. `open_recording` has no such limit.
MAX_MATLAB_BYTES = 1 << 30  # Unpacked; a MATLAB file before version 7.3 can only be loaded whole.
MAX_COLUMNS = 256  # Of a table of samples, sound or not.
MAX_VARIABLES = 10_000  # Of a MATLAB or HDF5 file.
MAX_GAP_FRAMES = 1 << 32  # That the markers in a triggered recording stand for.
MAX_SKIPPED_S = 60  # A longer skip in a compressed file's times is shortened to this.
MAX_WORKBOOK_BYTES = 1 << 28  # Unpacked; a workbook can only be loaded whole.
MAX_LINE_CHARACTERS = 1 << 16
MAX_TABLE_ROWS = 5_000_000  # Of a label or site table. Tables of samples are streamed.
MAX_PIPED_BYTES = 1 << 32  # A source that cannot seek is first copied to a temporary file.
SPOOL_BYTES = 1 << 24  # Temporary copies move from memory to disk at this size.
