"""How alike two sensors' sounds are at each frequency, once a delay is taken out."""

from dataclasses import dataclass, replace

import numpy as np

from leakwise.field.location.fourier import (
    Spectrum,
    Values,
    cell_sums,
    correlation_of,
    phasors,
    power_of,
    spread_cells,
)
from leakwise.field.location.search import CrossSpectrum

_CELL_HZ, _LEAST_CELL_BINS = 4.0, 16
_SIGNIFICANCE = 10.0  # Unrelated noise passes with probability exp(-10).
_MOST_COHERENCE = 0.98
_EMPTY = 0.05  # A cell with less than this share of the usual power was removed as a tone, or lies outside the band.
_NARROWEST_GROUP = 2  # Cells.


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Cells:
    """A cross-spectrum with `delay_s` taken out, summed over cells a few hertz wide."""

    delay_s: float
    coherency: Spectrum  # Zero in an empty cell.
    independent_bins: Values  # In each cell: fewer where a tone was removed, or a few bins hold most of the power.
    frequencies: Values
    width_hz: float
    bins: Spectrum  # Shape (cells, bins in a cell): the cross-spectrum itself.
    scale: Values  # From a cell's sum to its coherency.

    @classmethod
    def of(cls, spectrum: CrossSpectrum) -> Cells:
        """With no delay taken out."""
        width = max(_LEAST_CELL_BINS, round(_CELL_HZ / spectrum.bin_hz))
        count = len(spectrum.cross) // width
        bins = spectrum.cross[: count * width].reshape(count, width)
        bin_powers = spectrum.powers[:, : count * width].reshape(2, count, width)
        power = np.einsum("scb->sc", bin_powers).prod(axis=0)
        level = np.sqrt(power)
        filled = level > _EMPTY * power.sum() / (level.sum() or 1)
        scale = 1 / np.where(filled, level, np.inf)
        # The power in a bin of noise is exponentially distributed: its mean square is twice its squared mean.
        squares = np.sqrt(np.einsum("scb,scb->sc", bin_powers, bin_powers)).prod(axis=0)
        filled_bins = np.minimum(2 * power / (squares + 1e-30), width)
        return cls(
            delay_s=0.0,
            coherency=np.einsum("cb->c", bins) * scale,
            independent_bins=filled * filled_bins * spectrum.independent_share,
            frequencies=(np.arange(count) * width + (width - 1) / 2) * spectrum.bin_hz,
            width_hz=width * spectrum.bin_hz,
            bins=bins,
            scale=scale,
        )

    def aligned(self, delay_s: float) -> Cells:
        count, width = self.bins.shape
        within_cell = phasors(delay_s * self.width_hz / width * np.arange(width))
        between_cells = phasors(delay_s * self.width_hz * np.arange(count))
        cross = np.einsum("cb,b->c", self.bins, within_cell) * between_cells
        return replace(self, delay_s=delay_s, coherency=cross * self.scale)

    def correlation(self, weights: Values, oversampling: float) -> tuple[Values, Spectrum]:
        """The delays near `delay_s`, and the weighted analytic correlation there."""
        offsets, curve = correlation_of(weights * self.coherency, self.width_hz, 0.4 / self.width_hz, oversampling)
        return self.delay_s + offsets, curve * phasors(offsets * self.frequencies[0])

    def plain_coherence(self) -> tuple[Values, Values]:
        """Frequencies and the squared coherence there, with no test of significance: for showing."""
        members = cell_sums(np.ones(len(self.coherency)), _NARROWEST_GROUP)
        bins = np.maximum(cell_sums(self.independent_bins, _NARROWEST_GROUP), 1)
        coherence = power_of(cell_sums(self.coherency * self.independent_bins, _NARROWEST_GROUP) / bins)
        return cell_sums(self.frequencies, _NARROWEST_GROUP) / members, coherence


@dataclass(frozen=True, slots=True, eq=False)
class Coherence:
    """For each cell, from the narrowest group of cells in which the sensors are significantly alike."""

    squared: Values  # Zero where they are not.
    phase: Spectrum  # Of unit modulus, or zero.
    phase_variance: Values  # What noise explains, in radians squared.


def significant_coherence(cells: Cells, known_band: tuple[float, float]) -> Coherence:
    """`known_band` is one in which the sensors are already known to share a sound."""
    size = len(cells.coherency)
    group_mean, group_bins = np.zeros(size, np.complex64), np.full(size, 2, np.float32)
    left = cells.coherency != 0
    summed = cells.coherency * cells.independent_bins
    width = _NARROWEST_GROUP
    while width < 4 * size and left.any():
        bins = np.maximum(cell_sums(cells.independent_bins * left, width), 2)
        mean = cell_sums(summed * left, width) / bins
        significant = power_of(mean) * bins > _SIGNIFICANCE
        new = np.flatnonzero(left & spread_cells(significant, width, size))
        group_mean[new] = mean[new // width]
        group_bins[new] = bins[new // width]
        left[new] = False
        width *= 4

    known = np.abs(cells.frequencies - np.mean(known_band)) <= (known_band[1] - known_band[0] + cells.width_hz) / 2
    if known.any() and not group_mean[known].any():
        group_bins[known] = max(2, float(cells.independent_bins[known].sum()))
        group_mean[known] = summed[known].sum() / group_bins[known]

    measured = np.clip(power_of(group_mean), 1e-12, 1)
    unbiased = (measured * group_bins - 1) / (group_bins - 1)
    return Coherence(
        squared=np.clip(unbiased, 0, _MOST_COHERENCE),
        phase=group_mean / np.sqrt(measured),
        phase_variance=(1 - measured) / (2 * group_bins * measured),
    )
