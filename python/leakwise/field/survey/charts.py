"""The shapes in a report's pictures: a few SVG paths each, so that a thousand sites stay small and quick."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from leakwise.field.survey.incidents import EARTH_RADIUS_M
from leakwise.field.survey.nights import middle_night
from leakwise.field.survey.site import Site

# In pixels at full size.
_LEFT, _WIDTH = 42, 360
_BARS_ABOVE, _BARS_BELOW, _PIXELS_PER_DB = 18, 6, 2.5  # The first two in dB. A taller bar is cut off, and marked.
_SPECTRUM_HEIGHT = 120
_MAP_WIDTH, _MAP_HEIGHT, _MAP_MARGIN = 420, 290, 24
_SMALLEST_MAP_M = 200


class Label(NamedTuple):
    text: str
    x: float
    y: float
    anchor: str = "end"


@dataclass(slots=True, kw_only=True)
class Chart:
    """`paths` has the outline of each CSS class, in the order of drawing."""

    width: int
    height: int
    description: str
    stroke: float = 1.5
    paths: dict[str, str] = field(default_factory=dict)
    labels: list[Label] = field(default_factory=list)


def nights_chart(site: Site, last: date, count: int) -> Chart:
    """A bar a night, from the site's baseline to that night's level. Every site has the same scale."""
    if site.nights and (last - site.nights[-1].date).days >= count:
        last = site.nights[-1].date  # Long silent: show how it sounded then.
    first = last - timedelta(days=count - 1)
    nights = {night.date: night for night in site.nights[-2 * count :] if first <= night.date <= last}
    step = _WIDTH / count
    zero = 4 + _BARS_ABOVE * _PIXELS_PER_DB
    bottom = zero + _BARS_BELOW * _PIXELS_PER_DB
    lines = {decibels: zero - decibels * _PIXELS_PER_DB for decibels in (12, 6, 0)}
    paths: dict[str, str] = defaultdict(str, grid="".join(f"M{_LEFT} {y:g}h{_WIDTH}" for y in lines.values()))
    for index in range(count):
        night, x = nights.get(first + timedelta(days=index)), f"{_LEFT + (index + 0.5) * step:.4g}"
        if night and night.level and night.excess_db is not None:
            shown_db = min(max(night.excess_db, -_BARS_BELOW), _BARS_ABOVE)
            height = round(shown_db * _PIXELS_PER_DB)
            paths[night.level] += (
                f"M{x} {zero + math.copysign(1, height):g}V{zero - height - math.copysign(1, height):g}"
            )
            if night.excess_db > _BARS_ABOVE:
                paths[night.level] += f"M{x} 0v1.5"
        elif night:
            paths["dead"] += f"M{x} {bottom:g}v-4"
    for visit in site.visits:
        if first <= visit.date <= last + timedelta(days=1):
            paths["visit"] += f"M{_LEFT + (visit.date - first).days * step:.4g} 0V{bottom:g}"
    labels = [Label(f"+{decibels} dB" if decibels else "usual", _LEFT - 4, y + 3) for decibels, y in lines.items()]
    labels += [Label(f"{first}", _LEFT, bottom + 11, "start"), Label(f"{last}", _LEFT + _WIDTH, bottom + 11)]
    raised = sum(night.level == "raised" for night in nights.values())
    return Chart(
        width=_LEFT + _WIDTH + 2,
        height=round(bottom) + 13,
        description=f"{len(nights)} of {count} recorded, {raised} raised",
        stroke=round(0.75 * step, 1),
        paths=paths,
        labels=labels,
    )


def spectrum_chart(site: Site) -> Chart | None:
    """The quiet spectrum of late, over the site's baseline and its kind's. None for rows that have no spectrum."""
    latest = site.recent[-3:] or [night for night in site.nights if night.verdict][-1:]
    now = middle_night(latest) if latest else None
    if now is None or now.bands is None or now.spectrum_db is None:
        return None
    before = {"kind": site.usual_for_kind, "before": site.usual_before}
    spectra = {name: usual.spectrum_db(now.bands) for name, usual in before.items() if usual}
    lines = {name: levels for name, levels in spectra.items() if levels is not None}
    lines["now"] = now.spectrum_db.astype(np.float64)
    every_level = np.concatenate(list(lines.values()))
    top_db = 10 * math.ceil(np.nanmax(every_level) / 10)
    range_db = min(max(top_db - 10 * math.floor(np.nanmin(every_level) / 10), 30), 70)

    chart = Chart(width=_LEFT + _WIDTH + 16, height=_SPECTRUM_HEIGHT + 22, description="quiet spectrum")
    rules = {top_db - down: 6 + _SPECTRUM_HEIGHT * down / range_db for down in range(0, range_db + 1, 10)}
    chart.paths["grid"] = "".join(f"M{_LEFT} {y:.0f}h{_WIDTH}" for y in rules.values())
    chart.labels += [Label(f"{decibels} dB", _LEFT - 4, y + 3) for decibels, y in rules.items()]
    chart.labels += _frequency_labels(*now.bands[1])
    for name, levels in lines.items():
        xs = _LEFT + _WIDTH * (np.arange(len(levels)) + 0.5) / len(levels)
        ys = 6 + _SPECTRUM_HEIGHT * np.clip((top_db - levels) / range_db, 0, 1)
        chart.paths[name] = "M" + " ".join(f"{x:.0f} {y:.0f}" for x, y in zip(xs, ys, strict=True) if math.isfinite(y))
    return chart


def _frequency_labels(low_hz: float, high_hz: float) -> list[Label]:
    multiples = (1, 2, 5) if high_hz > 5 * low_hz else (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
    ticks = [multiple * 10**power for power in range(6) for multiple in multiples]
    return [
        Label(
            f"{hz / 1000:g} kHz" if hz >= 1000 else f"{hz:g} Hz",
            _LEFT + _WIDTH * math.log(hz / low_hz) / math.log(high_hz / low_hz),
            _SPECTRUM_HEIGHT + 19,
            "middle",
        )
        for hz in ticks
        if low_hz <= hz <= high_hz
    ]


class Dot(NamedTuple):
    site: Site
    x: float
    y: float


def site_map(sites: Sequence[Site]) -> tuple[Chart, list[Dot]] | None:
    """The sites to scale, north up, with the most urgent drawn last."""
    placed = [site for site in reversed(sites) if site.latitude is not None]
    if not placed:
        return None
    north, east = np.radians(np.array([(site.latitude, site.longitude) for site in placed], np.float64)).T
    east = (east - east[0] + np.pi) % (2 * np.pi) - np.pi  # A fleet may straddle 180 degrees.
    metres = EARTH_RADIUS_M * np.stack([east * np.cos(np.median(north)), -north], axis=1)
    size = np.array([_MAP_WIDTH, _MAP_HEIGHT])
    extent = np.maximum(np.ptp(metres, axis=0), _SMALLEST_MAP_M)
    pixels_per_m = ((size - 2 * _MAP_MARGIN) / extent).min()
    pixels = size / 2 + (metres - (metres.min(axis=0) + metres.max(axis=0)) / 2) * pixels_per_m
    dots = [Dot(site, x, y) for site, (x, y) in zip(placed, pixels.round(1).tolist(), strict=True)]

    bar_m = 10 ** math.floor(math.log10(_MAP_WIDTH / 3 / pixels_per_m))
    bar = bar_m * pixels_per_m
    chart = Chart(width=_MAP_WIDTH, height=_MAP_HEIGHT, description="map of the sites")
    by_name = {dot.site.site: dot for dot in dots}
    pairs = [(dot, by_name[dot.site.correlate_with]) for dot in dots if dot.site.correlate_with in by_name]
    chart.paths["pair"] = "".join(f"M{one.x} {one.y}L{other.x} {other.y}" for one, other in pairs)
    chart.paths["scale"] = f"M8 {_MAP_HEIGHT - 11}v4h{bar:.0f}v-4"
    length = f"{bar_m / 1000:g} km" if bar_m >= 1000 else f"{bar_m:g} m"
    chart.labels += [Label(length, 12 + bar, _MAP_HEIGHT - 6, "start"), Label("\u2191 N", _MAP_WIDTH - 6, 14)]
    return chart, dots
