// How far a quiet spectrum stands from a baseline. A dozen bands need no vectors, so there is one copy of this.
#pragma once

#include <cstddef>

namespace leakwise {

/// One channel of a baseline. Levels are in dB, and NaN marks a band that was not recorded.
struct Usual {
  const double *levels, *handicaps, *scales;  ///< By band: an octave must beat the handicap, in units of the scale.
  std::size_t bands, floor_from, octave;      ///< The last is the bands in an octave, from 1 to `bands`.
  double floor, floor_scale;
  double ignored_rise, ignored_fall;
};

/// As detection/baseline.py describes its fields.
struct Excess {
  double db, rise, fall;
};

Excess excess(const double* levels, const Usual& usual);

}  // namespace leakwise
