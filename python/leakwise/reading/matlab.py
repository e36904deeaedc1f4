"""MATLAB files up to version 7, which load whole. Version 7.3 is HDF5."""

import zlib
from typing import Any

import numpy as np

from leakwise._support.extras import require
from leakwise.reading import limits
from leakwise.reading.decoding import Decoded, FileFault, Request
from leakwise.reading.source import SourceFile
from leakwise.reading.variables import Place, Variables

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15


def decode(request: Request) -> Decoded:
    scipy_io = require("scipy.io", "formats", "Reading a MATLAB file")
    file = request.file
    if request.head.startswith(b"MATLAB") and _unpacked_bytes(file) > limits.MAX_MATLAB_BYTES:
        raise FileFault(f"The file unpacks to over {limits.MAX_MATLAB_BYTES:,} bytes. Save it with '-v7.3', or as WAV.")
    stored = scipy_io.loadmat(file)
    # MATLAB stores whole-numbered doubles as integers, which must not be taken for PCM. Only a second loading tells
    # their class, and that one drops imaginary parts.
    unsure = [name for name, value in stored.items() if _holds(value, "iu") and not _holds(value, "c")]
    unsure = [name for name in unsure if not name.startswith("__")]
    if unsure:
        file.seek(0)
        stored |= scipy_io.loadmat(file, variable_names=unsure, mat_dtype=True)
    variables = Variables(request)
    for name, value in stored.items():
        if not name.startswith("__"):  # Such as __function_workspace__, the bytes of the file's objects.
            _add(variables, (name,), value)
    return variables.decode()


def _unpacked_bytes(file: SourceFile) -> int:
    order: Any = "little" if file.read_at(_HEADER_BYTES - 2, 2) == b"IM" else "big"
    position, total = _HEADER_BYTES, 0
    while position < file.size:
        tag = file.read_at(position, 1024)
        kind, size = int.from_bytes(tag[:4], order), int.from_bytes(tag[4:8], order)
        position += 8 + size
        if kind not in (_MATRIX, _COMPRESSED) or position > file.size:
            raise FileFault("The MATLAB file is cut short, is damaged, or has another joined to it.")
        total += int.from_bytes(zlib.decompressobj().decompress(tag[8:], 8)[4:], order) if kind == _COMPRESSED else size
    return total


def _holds(value: Any, kinds: str) -> bool:
    """Whether there is an array of one of these NumPy kinds, other than a scalar, anywhere in `value`."""
    if not isinstance(value, np.ndarray):
        return False
    if value.dtype.names:
        return any(_holds(value[name], kinds) for name in value.dtype.names)
    if value.dtype.kind == "O":
        return any(_holds(member, kinds) for member in value.flat)
    return value.dtype.kind in kinds and value.size > 1


def _add(variables: Variables, place: Place, value: Any) -> None:
    from scipy.io.matlab import MatlabFunction, MatlabOpaque

    variables.count()
    if isinstance(value, MatlabOpaque):
        name, _, matlab_class = (np.asarray(part).item() for part in tuple(value.flat[0])[:3])
        variables.add_object((*place[:-1], _text(name) or place[-1]), _text(matlab_class))
    elif isinstance(value, MatlabFunction) or not isinstance(value, np.ndarray):
        return
    elif value.dtype.names or value.dtype.kind == "O":  # Structs and cells.
        for index, member in enumerate(value.flat, start=1):
            inner = place if value.size == 1 else (*place[:-1], f"{place[-1]}({index})")
            for name in value.dtype.names or ():
                _add(variables, (*inner, name), member[name])
            if not value.dtype.names:
                _add(variables, inner, member)
    else:
        variables.add_array(place, value)


def _text(value: bytes | str) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value
