"""Figures that need no screen and leave matplotlib's global state alone."""

from pathlib import Path
from typing import Any

from leakwise._support.errors import LeakwiseError
from leakwise._support.extras import require
from leakwise._support.outputs import check_output, replacing

LEAK_COLOUR, NO_LEAK_COLOUR, UNSURE_COLOUR = "#c0392b", "#2471a3", "#8a8a8a"
_MARK = "drawn by leakwise"
_MARK_FIELDS = {"png": "Software", "svg": "Creator", "pdf": "Creator"}


def new_figure(width: float, height: float) -> Any:
    """A matplotlib Figure, sized in inches. Pass users' text to it with `parse_math=False`."""
    return require("matplotlib.figure", "plot", "Drawing").Figure(figsize=(width, height), layout="constrained")


def check_picture(path: Path, *, force: bool = False) -> None:
    """Refuse an unknown kind of picture, or an existing file that leakwise did not draw."""
    if path.suffix[1:].lower() not in _MARK_FIELDS:
        raise LeakwiseError(f"Cannot draw {path}: end its name in .png, .svg or .pdf.")
    check_output(path, force=force, is_ours=lambda old: _MARK.encode() in old.read_bytes())


def save_figure(figure: Any, path: Path, *, force: bool = False) -> None:
    """Write `figure` as PNG, SVG or PDF."""
    check_picture(path, force=force)
    kind = path.suffix[1:].lower()
    with replacing(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=110, metadata={_MARK_FIELDS[kind]: _MARK})
