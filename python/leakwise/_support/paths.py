"""The type of every path that a caller gives."""

import os

FilePath = str | os.PathLike[str]
