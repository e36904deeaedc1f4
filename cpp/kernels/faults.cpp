// What a recorder can do to a window, found on the source samples before resampling hides it.
#include "entries.h"

namespace leakwise::LEAKWISE_ISA {
namespace recorder {

constexpr float kClippedShare = 0.001f;
constexpr float kLeastSwing = 0.01f;     // A faint signal repeats its extremes because it has few steps.
constexpr float kLargestSample = 1e12f;  // Sums of squares of larger samples overflow float32.
constexpr float kFullScale = 1.1f;       // Lossy decoders overshoot 1 a little.
constexpr float kAsymmetry = 0.01f;      // Of the swing. Wrapped samples reach both ends of their range.
constexpr float kMiddleShare = 0.1f;     // Of samples in the middle half of the range. A pure tone has a third there.
constexpr size_t kLeastOverlap = 64;     // Fewer samples could repeat by chance.
constexpr size_t kProbes = 256;
constexpr float kHeldShare = 0.05f;    // Of a window. Fewer lost samples hardly change its level.
constexpr float kRepeatShare = 0.25f;  // A signal that repeats more of its samples is faint, and may rest by itself.

/// In the order in which `inspect` writes them.
struct Signs {
  Signs(const float* x, size_t n, size_t flat_run) {
    float values[kInspectedValues];
    inspect(x, n, flat_run, values);
    is_dropout = values[0] != 0 || values[1] != 0;
    least = values[2], greatest = values[3], at_extremes = values[4];
  }
  bool is_dropout;
  float least, greatest, at_extremes;
};

bool repeats(const float* x, size_t n) {
  for (size_t period = 1; period + kLeastOverlap <= n; ++period) {
    if (x[period] == x[0] && std::equal(x + period, x + n, x)) return true;
  }
  return false;
}

bool avoids_the_middle(const float* x, size_t n, float peak) {
  size_t in_middle = 0;
  for (size_t i = 0; i < n; ++i) in_middle += std::abs(x[i]) < peak / 2;
  return in_middle < kMiddleShare * n;
}

/// Whether x[at] and the next lie among `run` or more equal samples.
bool is_held(const float* x, size_t n, size_t at, size_t run) {
  size_t first = at, stop = at + 2;
  while (stop - first < run && stop < n && x[stop] == x[at]) ++stop;
  while (stop - first < run && first > 0 && x[first - 1] == x[at]) --first;
  return stop - first >= run;
}

/// Whether a signal that otherwise moves holds one value again and again, as when lost packets are filled in.
bool stutters(const float* x, size_t n, size_t run, float least, float greatest) {
  constexpr uint32_t kGoldenStep = 2654435769u;  // Spreads the probes evenly, yet in step with no period.
  size_t held = 0, repeated = 0;
  for (uint32_t probe = 0; probe < kProbes; ++probe) {
    const size_t at = uint64_t{probe * kGoldenStep} * (n - 1) >> 32;
    if (x[at + 1] != x[at]) continue;
    const bool is_clipped = x[at] == least || x[at] == greatest;
    ++(!is_clipped && is_held(x, n, at, run) ? held : repeated);
  }
  return held >= kHeldShare * kProbes && repeated < kRepeatShare * (kProbes - held);
}

}  // namespace recorder

uint8_t find_faults(const float* x, size_t n, size_t flat_run, size_t brief_run) {
  using namespace recorder;
  // Only what the two halves show can prompt another pass over the samples.
  const Signs first(x, n / 2, flat_run), second(x + n / 2, n - n / 2, flat_run);
  const float least = std::min(first.least, second.least), greatest = std::max(first.greatest, second.greatest);
  const float peak = std::max(greatest, -least), swing = greatest - least;
  if (first.is_dropout || second.is_dropout || peak >= kLargestSample) return kDropout;
  if (stutters(x, n, brief_run, least, greatest)) return kDropout;

  const bool halves_agree = first.least == second.least && first.greatest == second.greatest;
  if (halves_agree && repeats(x, n)) return kStuck;
  const bool is_symmetric = std::abs(greatest + least) < kAsymmetry * swing;
  if (is_symmetric && swing > kLeastSwing && avoids_the_middle(x, n, peak)) return kWrapped;

  const bool is_clipped = swing > kLeastSwing && first.at_extremes + second.at_extremes > kClippedShare * n;
  return (is_clipped ? kClipped : 0) | (peak > kFullScale ? kOversized : 0);
}

}  // namespace leakwise::LEAKWISE_ISA
