// What the parts of the ultrasonic method share: the layout of a frame's measures, and the constants of more than one.
#pragma once

#include "ranks.h"

namespace leakwise::LEAKWISE_ISA::hiss {

constexpr float kNearZero = 1e-30f;
constexpr size_t kToneGroups = 3;  // A peak that falls away within this many groups on either side is a tone.
constexpr double kBroad = 0.6;     // Broadband sound is the level that 40% of the band reaches.

/// A frame's measures. The first five and the spectrum's groups are powers, as if spread over the whole band. After the
/// spectrum come the symmetries: for each slow rate, those about it and then those about a rate nearby.
enum Column : size_t { kTotal, kBand, kUpper, kLull, kLines, kPeakiness, kCoherence, kRipple, kSpectrum };

/// How far a band mirrors the spectrum about half of a rate, as two complex numbers.
///
/// The first is near 1 in size for the image that a linear upsampler leaves, and its phase is then the same in every
/// frame. Repeating samples leaves several images of opposite signs, so the second is blind to sign.
constexpr size_t kSymmetryValues = 4;

inline size_t groups_of(const HissSettings& settings) { return (settings.taper.size() / 2 + 1) / kHissGroup; }

/// The RMS in the band of a frame's quietest block.
inline float lull(const Patterns& patterns, size_t frame) {
  const float* const rms = patterns.rms + frame * Patterns::kValues;
  return patterns.band_scale * *std::min_element(rms + Patterns::kBlocks, rms + Patterns::kValues);
}

/// The level that broadband sound has among n levels, which it reorders.
inline float broad_level(float* levels, size_t n) {
  float* const place = levels + static_cast<size_t>(kBroad * n);
  std::nth_element(levels, place, levels + n);
  return *place;
}

/// As HissPlan::summarise.
void summarise(const HissSettings& settings, const float* measures, size_t frames, size_t stride, float* out);

}  // namespace leakwise::LEAKWISE_ISA::hiss
