"""The correlation drawn along the pipe, over the pipe's sections and the sensors' coherence."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from leakwise._support.pictures import LEAK_COLOUR, NO_LEAK_COLOUR, UNSURE_COLOUR, new_figure, save_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from leakwise.field.location.result import Location

_SECTION_COLOURS = ["#aebfcc", "#f2cf7e", "#a9d3b0", "#d5b8dc", "#e8b4a0", "#cfcfa3"]
_MARGIN = 0.2  # Of the span, shown past each sensor.


def draw_location(location: Location, path: Path, *, force: bool = False) -> None:
    figure = new_figure(10, 7.2)
    along_pipe, by_frequency = figure.subfigures(2, 1, height_ratios=[5, 2])
    correlation_axes, section_axes = along_pipe.subplots(2, 1, sharex=True, height_ratios=[12, 1])
    _draw_correlation(correlation_axes, location)
    _draw_sections(section_axes, location)
    _draw_coherence(by_frequency.subplots(), location)
    title = textwrap.fill(location.message.replace("+/-", "±"), 115)
    correlation_axes.set_title(title, pad=22, fontsize=11, parse_math=False)
    legend = along_pipe.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    for label in legend.get_texts():
        label.set_parse_math(False)
    save_figure(figure, path, force=force)


def _draw_correlation(axes: Axes, location: Location) -> None:
    distance, envelope = location.distance, np.abs(location.correlation)
    axes.axvspan(-distance, 0, color="0.94")
    axes.axvspan(distance, 2 * distance, color="0.94")
    for name, place in (("a", 0.0), ("b", distance)):
        axes.axvline(place, color="0.2", linewidth=1)
        axes.text(place, 1.01, f"sensor {name}", transform=axes.get_xaxis_transform(), ha="center", va="bottom")
    axes.plot(location.positions, location.correlation.real, color=UNSURE_COLOUR, linewidth=0.5, label="correlation")
    axes.plot(location.positions, envelope, color=NO_LEAK_COLOUR, linewidth=1.2, label="envelope")

    if location.position is not None and location.uncertainty is not None:
        nearest, furthest = location.position - location.uncertainty, location.position + location.uncertainty
        axes.axvspan(nearest, furthest, color=LEAK_COLOUR, alpha=0.15, linewidth=0)
        axes.errorbar(
            location.position,
            1.12 * envelope.max(),
            xerr=location.uncertainty,
            fmt="v",
            color=LEAK_COLOUR,
            capsize=4,
            label="leak, and its uncertainty",
        )
    elif 0 < location.clarity < 1:
        # Without it, the axis would stretch the highest ripple until it looked like a peak.
        needed = envelope.max() / location.clarity
        axes.axhline(needed, color=LEAK_COLOUR, linestyle="--", linewidth=1, label="height of a clear peak")
    if location.other_peak is not None:
        axes.axvline(location.other_peak, color=LEAK_COLOUR, linestyle=":", linewidth=1, label="another peak")

    # A wrong distance or speed puts the peak well past a sensor, where it must still be seen.
    highest = location.positions[envelope.argmax()] if location.clarity >= 1 else 0.0
    left, right = min(0.0, highest + _MARGIN / 2 * distance), max(distance, highest - _MARGIN / 2 * distance)
    axes.set(xlim=(left - _MARGIN * distance, right + _MARGIN * distance), ylabel="correlation coefficient")


def _draw_sections(axes: Axes, location: Location) -> None:
    colours: dict[str, str] = {}
    start = 0.0
    for section in location.sections:
        name = f"{section.material or 'pipe'}, {section.speed:.0f} ± {section.speed_uncertainty:.0f} m/s"
        is_listed = name not in colours and len(colours) < len(_SECTION_COLOURS)
        if is_listed:
            colours[name] = _SECTION_COLOURS[len(colours)]
        colour = colours.get(name, "white")
        axes.axvspan(start, start + section.length, facecolor=colour, edgecolor="0.2", label=name * is_listed)
        if section.length >= location.distance / 20:
            axes.text(start + section.length / 2, 0.45, f"{section.length:g} m", ha="center", va="center", fontsize=8)
        start += section.length
    axes.set(xlabel="metres from sensor a", yticks=[])
    axes.spines[["left", "right", "top"]].set_visible(False)


def _draw_coherence(axes: Axes, location: Location) -> None:
    axes.plot(location.frequencies, location.coherence, color=NO_LEAK_COLOUR, linewidth=1)
    heard = location.frequencies[location.coherence > 0]
    top_hz = heard.max() if heard.size else 1000.0
    if location.band_hz:
        low, high = location.band_hz
        axes.axvspan(low, high, color=NO_LEAK_COLOUR, alpha=0.1, label=f"band used, {low:.0f} to {high:.0f} Hz")
        axes.legend(loc="upper right", fontsize=9)
        top_hz = min(top_hz, 3 * high)
    axes.set(xlim=(0, top_hz), ylim=(0, 1.02), xlabel="Hz", ylabel="coherence")
