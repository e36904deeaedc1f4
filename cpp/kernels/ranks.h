// Order statistics and the morphological opening, which the evidence of both methods is made of.
#pragma once

#include "simd.h"

namespace leakwise::LEAKWISE_ISA {

/// Sorts each column of a table whose rows are `width` floats, a multiple of kLanes. Meant for a few dozen rows.
void sort_columns(float* table, size_t rows, size_t width);

/// The value `place` rows down a sorted column, between its two neighbours.
inline double at_place(const float* column, size_t rows, size_t stride, double place) {
  const size_t below = static_cast<size_t>(place), above = std::min(below + 1, rows - 1);
  return column[below * stride] + (place - below) * (column[above * stride] - column[below * stride]);
}

/// Removes each peak that falls away within `reach` values on both sides. `out` must not be `x`.
void opening(const float* x, size_t n, size_t reach, float* out);

inline float total(const float* x, size_t n) {
  Vec sums = zero();
  for (size_t i = 0; i < n; i += kLanes) sums += load_up_to(x + i, n - i);
  return sum(sums);
}

inline double decibels(double power) { return 10 * std::log10(power); }

}  // namespace leakwise::LEAKWISE_ISA
