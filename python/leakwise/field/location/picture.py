"""The correlation drawn along the pipe."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from leakwise._support.pictures import LEAK_COLOUR, NO_LEAK_COLOUR, UNSURE_COLOUR, new_figure, save_figure

if TYPE_CHECKING:
    from leakwise.field.location.locating import Location


def draw_location(location: "Location", path: Path, *, force: bool = False) -> None:
    figure = new_figure(10, 4.2)
    axes = figure.subplots()
    distance, envelope = location.distance, np.abs(location.correlation)
    axes.axvspan(-distance, 0, color="0.94")
    axes.axvspan(distance, 2 * distance, color="0.94")
    for name, place in (("a", 0.0), ("b", distance)):
        axes.axvline(place, color="0.2", linewidth=1)
        axes.text(place, 1.01, f"sensor {name}", transform=axes.get_xaxis_transform(), ha="center", va="bottom")
    axes.plot(location.positions, location.correlation.real, color=UNSURE_COLOUR, linewidth=0.5, label="correlation")
    axes.plot(location.positions, envelope, color=NO_LEAK_COLOUR, linewidth=1.2, label="envelope")
    if location.position is not None and location.uncertainty is not None:
        height = 1.12 * envelope.max()
        axes.errorbar(
            location.position, height, xerr=location.uncertainty, fmt="v", color=LEAK_COLOUR, capsize=4, label="leak"
        )
    elif location.clarity < 1 and envelope.any():
        # Without it, the axis would stretch the highest ripple until it looked like a peak.
        needed = envelope.max() / location.clarity
        axes.axhline(needed, color=LEAK_COLOUR, linestyle="--", linewidth=1, label="height of a clear peak")
    details = f"speed {location.speed:.0f} ± {location.speed_uncertainty:.0f} m/s"
    if location.band_hz:
        details += f"; coherent from {location.band_hz[0]:.0f} to {location.band_hz[1]:.0f} Hz"
    axes.set(
        xlim=(-0.25 * distance, 1.25 * distance),
        xlabel=f"metres from sensor a ({details})",
        ylabel="correlation coefficient",
    )
    axes.set_title(textwrap.fill(location.message.replace("+/-", "±"), 110), pad=22, fontsize=11, parse_math=False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    save_figure(figure, path, force=force)
