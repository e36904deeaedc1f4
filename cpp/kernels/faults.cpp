// What a recorder can do to a window, found on the source samples before resampling hides it.
#include <cstring>

#include "entries.h"

namespace leakwise::LEAKWISE_ISA {
namespace recorder {

constexpr float kClippedShare = 0.001f;
constexpr float kLeastSwing = 0.01f;     // A faint signal repeats its extremes because it has few steps.
constexpr float kLargestSample = 1e12f;  // Sums of squares of larger samples overflow float32.
constexpr float kFullScale = 1.1f;       // Lossy decoders overshoot 1 a little.
constexpr float kRail = 0.99f;           // An offset this great leaves no room for sound.
constexpr float kAsymmetry = 0.01f;      // Of the swing. Wrapped samples reach both ends of their range.
constexpr float kMiddleShare = 0.1f;     // Of samples in the middle half of the range. A pure tone has a third there.
constexpr size_t kLeastOverlap = 64;     // Fewer samples could repeat by chance.
constexpr size_t kProbes = 256;
constexpr float kHeldShare = 0.05f;    // Of a window. Fewer lost samples hardly change its level.
constexpr float kRepeatShare = 0.25f;  // A signal that repeats more of its samples is faint, and may rest by itself.
constexpr size_t kLeastChanges = 24;   // Among kLeastOverlap samples. A clipped or faint stretch could recur by chance.
constexpr size_t kFirstProbes = 16;    // Enough to pass nearly every sound window.
constexpr float kLowByteShare = 0.7f;  // Of the high byte's steps. A true low byte moves at least as much.
constexpr float kLeapShare = 0.12f;    // A random byte leaps half of its range in a quarter of its steps.
// Noise that is spread evenly from -1 to 1 has half of its samples in the middle, and steps of 2/3.
constexpr float kEvenTolerance = 0.04f, kEvenStep = 2.0f / 3;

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

/// A hash of the samples that start at the greatest one. A loop gives it again, however the windows cut that loop.
/// It is even, and 0 if those samples are too plain to be recognised.
uint64_t mark_of(const float* x, size_t n, float greatest, size_t search_from) {
  if (n < kLeastOverlap) return 0;
  size_t at = search_from;
  while (at + kLanes <= n && !any(load(x + at) == Vec(greatest))) at += kLanes;
  at = std::min<size_t>(std::find(x + at, x + n, greatest) - x, n - kLeastOverlap);
  uint32_t bits[kLeastOverlap];
  std::memcpy(bits, x + at, sizeof bits);
  uint64_t hash = 0;
  size_t changes = 0;
  for (size_t i = 1; i < kLeastOverlap; ++i) {
    hash = (hash ^ hash >> 31 ^ bits[i]) * 0x9e3779b97f4a7c15u;
    changes += bits[i] != bits[i - 1];
  }
  return changes < kLeastChanges ? 0 : hash & ~uint64_t{1};
}

/// Whether this window or a recent one repeated another. Not every window of a loop has its loudest sample in common
/// with an earlier one, so each mark's lowest bit remembers a repeat.
bool loops(uint64_t mark, uint64_t* recent, size_t count) {
  if (count == 0) return false;
  const bool repeats =
      mark != 0 && std::any_of(recent, recent + count, [&](uint64_t old) { return (old ^ mark) <= 1; });
  const bool has_repeated = std::any_of(recent, recent + count, [](uint64_t old) { return old & 1; });
  std::copy(recent + 1, recent + count, recent);
  recent[count - 1] = mark | repeats;
  return repeats || has_repeated;
}

/// The place of a probe that looks at x[at] and the next. They are spread evenly, yet in step with no period.
size_t probed(uint32_t probe, size_t n) {
  constexpr uint32_t kGoldenStep = 2654435769u;
  return uint64_t{probe * kGoldenStep} * (n - 1) >> 32;
}

/// Whether these are 16-bit samples whose low byte moves less than their high byte, as when the two are exchanged.
/// That of coarse samples which were widened moves little too. So the high byte must also be seen to overflow: by leaps
/// across its range or, in a fainter sound, by a carry into the low byte.
bool has_bytes_exchanged(const float* x, size_t n) {
  int low_steps = 0, high_steps = 0, leaps = 0, low_changes = 0, carries = 0;
  // A sample as it was recorded, from the two that hold its bytes. They are neighbours if a byte was lost.
  const auto mended = [](int high, int low) { return static_cast<int16_t>((high & 0xff) << 8 | (low >> 8 & 0xff)); };
  for (uint32_t probe = 0; probe < kProbes; ++probe) {
    if (probe == kFirstProbes && low_steps >= high_steps) return false;
    const size_t at = probed(probe, n - 1);
    const int before = static_cast<int>(x[at] * 32768);
    const float first = x[at + 1] * 32768, second = x[at + 2] * 32768;
    const int a = static_cast<int>(first), b = static_cast<int>(second);
    if (a != first || b != second) return false;
    const int low_step = std::abs(static_cast<int8_t>(a - b));
    low_steps += low_step;
    high_steps += std::abs(static_cast<int8_t>((a >> 8) - (b >> 8)));
    leaps += std::abs(a - b) > 32768;
    low_changes += low_step > 0;
    const int mended_step = std::min(std::abs(mended(a, a) - mended(b, b)), std::abs(mended(a, before) - mended(b, a)));
    carries += low_step > 0 && mended_step < 128;
  }
  const bool overflows = leaps > kLeapShare * kProbes || 2 * carries > low_changes;
  return overflows && low_steps > 0 && low_steps < kLowByteShare * high_steps;
}

/// Whether these are 8-bit samples.
bool is_coarse(const float* x, size_t n) {
  for (uint32_t probe = 0; probe < kFirstProbes; ++probe) {
    const float steps = x[probed(probe, n)] * 128;
    if (steps != std::floor(steps)) return false;
  }
  return true;
}

/// How samples share the range from -peak to peak.
struct Histogram {
  Histogram(const float* x, size_t n, float peak) {
    for (size_t i = 1; i < n; ++i) {
      middle_share += std::abs(x[i]) < peak / 2;
      mean_step += std::abs(x[i] - x[i - 1]);
    }
    middle_share /= n - 1;
    mean_step /= n - 1;
  }
  bool is_even() const {
    return std::abs(middle_share - 0.5) < kEvenTolerance && std::abs(mean_step - kEvenStep) < kEvenTolerance;
  }
  double middle_share = 0, mean_step = 0;
};

/// Whether x[at] and the next lie among `run` or more equal samples.
bool is_held(const float* x, size_t n, size_t at, size_t run) {
  size_t first = at, stop = at + 2;
  while (stop - first < run && stop < n && x[stop] == x[at]) ++stop;
  while (stop - first < run && first > 0 && x[first - 1] == x[at]) --first;
  return stop - first >= run;
}

/// Whether a signal that otherwise moves holds one value again and again, as when lost packets are filled in.
bool stutters(const float* x, size_t n, size_t run, float least, float greatest) {
  size_t held = 0, repeated = 0;
  for (uint32_t probe = 0; probe < kProbes; ++probe) {
    const size_t at = probed(probe, n);
    if (x[at + 1] != x[at]) continue;
    const bool is_clipped = x[at] == least || x[at] == greatest;
    ++(!is_clipped && is_held(x, n, at, run) ? held : repeated);
  }
  return held >= kHeldShare * kProbes && repeated < kRepeatShare * (kProbes - held);
}

}  // namespace recorder

uint8_t find_faults(const float* x, size_t n, size_t flat_run, size_t brief_run, uint64_t* recent, size_t count) {
  using namespace recorder;
  // Only what the two halves show can prompt another pass over the samples.
  const Signs first(x, n / 2, flat_run), second(x + n / 2, n - n / 2, flat_run);
  const float least = std::min(first.least, second.least), greatest = std::max(first.greatest, second.greatest);
  const float peak = std::max(greatest, -least), swing = greatest - least;
  if (first.is_dropout || second.is_dropout || peak >= kLargestSample) return kDropout;
  const bool is_at_the_rail = peak > kRail && peak <= 1 && least * greatest > 0;
  if (is_at_the_rail && first.at_extremes + second.at_extremes > kHeldShare * n) return kDropout;
  if (stutters(x, n, brief_run, least, greatest)) return kDropout;

  const bool halves_agree = first.least == second.least && first.greatest == second.greatest;
  if (halves_agree && repeats(x, n)) return kStuck;
  if (loops(mark_of(x, n, greatest, first.greatest == greatest ? 0 : n / 2), recent, count)) return kStuck;
  const bool is_clipped = swing > kLeastSwing && first.at_extremes + second.at_extremes > kClippedShare * n;
  if (std::abs(greatest + least) < kAsymmetry * swing && swing > kLeastSwing) {
    const Histogram histogram(x, n, peak);
    if (histogram.middle_share < kMiddleShare) return kWrapped;
    if (peak <= 1 && !is_clipped && histogram.is_even()) return kScrambled;
  }
  if (peak <= 1 && n > 2 && has_bytes_exchanged(x, n)) return kScrambled;
  return (is_clipped ? kClipped : 0) | (peak > kFullScale ? kOversized : is_coarse(x, n) ? kCoarse : 0);
}

}  // namespace leakwise::LEAKWISE_ISA
