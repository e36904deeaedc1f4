"""HDF5 files, which MATLAB 7.3 files are too. Nothing outside the file is opened."""

from typing import Any

import numpy as np

from leakwise._support.extras import require
from leakwise.reading.decoding import Decoded, Request
from leakwise.reading.formats import HDF5_MARK
from leakwise.reading.headings import is_rate
from leakwise.reading.leftovers import note_leftovers
from leakwise.reading.variables import Place, Variables

_MATLAB_INTERNALS = ("#refs#", "#subsystem#")
_ELSEWHERE = "stored in another file"


def decode(request: Request) -> Decoded:
    h5py = require("h5py", "formats", "Reading an HDF5 or MATLAB 7.3 file")
    root = request.cleanup.enter_context(h5py.File(request.file, "r"))
    _note_bytes_past_end(request, root.userblock_size)
    variables = Variables(request)
    _add(variables, (), root, set())
    return variables.decode()


def _note_bytes_past_end(request: Request, start: int) -> None:
    superblock = request.file.read_at(start, 64)
    version = superblock[len(HDF5_MARK)]
    width = superblock[13 if version < 2 else 9]
    # The end of the file is the third address, after a fixed part whose length depends on the version.
    field = (24 + 4 * version if version < 2 else 12) + 2 * width
    note_leftovers(request.file, int.from_bytes(superblock[field : field + width], "little"), request.notes, start)


def _add(variables: Variables, place: Place, node: Any, seen: set[Any]) -> None:
    import h5py

    variables.count()
    if node.id in seen:  # One object can have several names.
        return
    seen.add(node.id)
    matlab_class = _attribute(node, "MATLAB_class")
    is_not_numbers = matlab_class in ("char", "logical") or "MATLAB_empty" in node.attrs  # Though stored as integers.
    for name in filter(is_rate, node.attrs):
        variables.add_array((*place, name), np.asarray(node.attrs[name]))
    if "MATLAB_object_decode" in node.attrs or matlab_class == "function_handle":
        variables.add_object(place, matlab_class)
    elif isinstance(node, h5py.Group):
        for name in node:
            link = node.get(name, getlink=True)
            if isinstance(link, h5py.ExternalLink):
                variables.add_unusable((*place, name), _ELSEWHERE)
            elif isinstance(link, h5py.HardLink) and name not in _MATLAB_INTERNALS:
                _add(variables, (*place, name), node[name], seen)
    elif isinstance(node, h5py.Dataset) and node.size and not is_not_numbers:
        _add_dataset(variables, place, node, seen)


def _add_dataset(variables: Variables, place: Place, dataset: Any, seen: set[Any]) -> None:
    import h5py

    fields = dataset.dtype.names
    if dataset.is_virtual or dataset.external:
        variables.add_unusable(place, _ELSEWHERE)
    elif h5py.check_ref_dtype(dataset.dtype) is h5py.Reference:  # MATLAB's cells and arrays of structs.
        variables.count(dataset.size)
        for index, reference in enumerate(np.ravel(dataset[()]), start=1):
            if reference:
                _add(variables, (*place[:-1], f"{place[-1]}({index})"), dataset.file[reference], seen)
    elif fields == ("real", "imag"):
        variables.add_unusable(place, "not real numbers")
    elif fields:
        for name in fields:
            variables.add_array((*place, name), _Field(dataset, name))
    elif h5py.check_vlen_dtype(dataset.dtype) not in (None, str, bytes):
        variables.add_unusable(place, "rows of differing lengths")
    else:
        unit = _attribute(dataset, "units") or _attribute(dataset, "unit")
        variables.add_array(place, dataset, unit, is_transposed="MATLAB_class" in dataset.attrs)


class _Field:
    """One field of a table of records, as an array."""

    def __init__(self, dataset: Any, name: str) -> None:
        self._values = dataset.fields(name)
        self.shape, self.dtype = dataset.shape + dataset.dtype[name].shape, dataset.dtype[name].base

    def __getitem__(self, index: Any) -> Any:
        return self._values[index]


def _attribute(node: Any, name: str) -> str:
    value = node.attrs.get(name, "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
