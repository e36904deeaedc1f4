// Looks for what spoils a stretch of samples: gaps, dropouts and clipping.
#include "entries.h"

namespace leakwise::LEAKWISE_ISA {
namespace {

struct Extremes {
  float least = 0, greatest = 0;
  bool all_finite = true;
};

Extremes finite_extremes(const float* x, size_t n) {
  if (n >= 4 * kLanes) {
    Vec least[4], greatest[4], poison[4];
    unroll<4>([&](auto j) LEAKWISE_LAMBDA { least[j] = greatest[j] = Vec(x[0]), poison[j] = zero(); });
    for (size_t i = 0; i < n; i += 4 * kLanes) {
      const float* const at = x + std::min(i, n - 4 * kLanes);
      unroll<4>([&](auto j) LEAKWISE_LAMBDA {
        const Vec v = load(at + j * kLanes);
        least[j] = min(least[j], v);
        greatest[j] = max(greatest[j], v);
        poison[j] = fma(v, zero(), poison[j]);  // NaN unless v is finite.
      });
    }
    if (sum((poison[0] + poison[1]) + (poison[2] + poison[3])) == 0) {
      return {reduce_min(min(min(least[0], least[1]), min(least[2], least[3]))),
              reduce_max(max(max(greatest[0], greatest[1]), max(greatest[2], greatest[3]))), true};
    }
  }
  Extremes found;
  for (size_t i = 0, seen = 0; i < n; ++i) {
    if (!std::isfinite(x[i])) {
      found.all_finite = false;
      continue;
    }
    if (seen++ == 0) found.least = found.greatest = x[i];
    found.least = std::min(found.least, x[i]);
    found.greatest = std::max(found.greatest, x[i]);
  }
  return found;
}

bool all_equal(const float* x, size_t n) {
  size_t i = 0;
  for (; i + kLanes <= n; i += kLanes)
    if (any(load(x + i) != Vec(x[0]))) return false;
  return std::all_of(x + i, x + n, [&](float value) { return value == x[0]; });
}

size_t repeated_extremes(const float* x, size_t n, Extremes extremes) {
  const Vec least(extremes.least), greatest(extremes.greatest);
  size_t count = 0, i = 1;
  while (i + kLanes <= n) {
    Vec counts = zero();
    for (const size_t stop = std::min(n, i + kSumBlock); i + kLanes <= stop; i += kLanes) {
      const Vec v = load(x + i);
      counts += select((v == load(x + i - 1)) & ((v == least) | (v == greatest)), Vec(1.0f), zero());
    }
    count += static_cast<size_t>(sum(counts));
  }
  for (; i < n; ++i) count += x[i] == x[i - 1] && (x[i] == extremes.least || x[i] == extremes.greatest);
  return count;
}

}  // namespace

void inspect(const float* x, size_t n, size_t flat_run, float* out) {
  const Extremes extremes = finite_extremes(x, n);
  bool flat = all_equal(x, n);
  for (size_t i = 0; !flat && flat_run <= n - i; i += flat_run) flat = all_equal(x + i, flat_run);
  out[0] = !extremes.all_finite;
  out[1] = flat;
  out[2] = extremes.least;
  out[3] = extremes.greatest;
  out[4] = static_cast<float>(repeated_extremes(x, n, extremes));
}

}  // namespace leakwise::LEAKWISE_ISA
