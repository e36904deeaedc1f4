// The ultrasonic method's evidence: a segment's quiet spectrum and cues, from its frames' measures.
#include "hiss.h"

namespace leakwise::LEAKWISE_ISA::hiss {

constexpr double kQuietShare = 0.25;  // The quiet stretches are this share of a segment's frames.
// As kToneGroups, in bands: a bearing's or an insect's ringing, which could hide a leak from the total.
constexpr size_t kResonanceBands = 2;
// What these measures read on a second of white noise, against its true level in the band.
constexpr float kQuietBiasDb = -3.75f, kTypicalBiasDb = -1.3f, kLullBiasDb = -1.1f;
constexpr float kNoisePeakinessDb = 5.2f, kNoiseRippleDb = 0.73f;
constexpr float kSpillDb = 32;   // Untapered, the whole sound spills into the band at least this far down.
constexpr float kImagesDb = 15;  // A cheap upsampler's images can stand this far above the foot of its filter.

/// The first `columns` measures of a segment's frames, each sorted.
class Ranked {
 public:
  Ranked(const float* measures, size_t frames, size_t stride, size_t columns)
      : frames_(frames), columns_(columns), width_(padded(columns)), sorted_db_(frames * width_) {
    for (size_t frame = 0; frame < frames; ++frame)
      to_decibels(measures + frame * stride, columns, &sorted_db_[frame * width_]);
    sort_columns(sorted_db_.data(), frames, width_);
  }

  /// Of each column, in dB. On noise it reads alike from five frames and from ten.
  std::vector<float> quantile(double share) const {
    const double place = std::clamp(share * (frames_ + 0.4) - 0.7, 0.0, frames_ - 1.0);
    std::vector<float> levels(columns_);
    for (size_t i = 0; i < columns_; ++i)
      levels[i] = static_cast<float>(at_place(&sorted_db_[i], frames_, width_, place));
    return levels;
  }

 private:
  static void to_decibels(const float* power, size_t n, float* out) {
    map(power, n, out, [](Vec value) LEAKWISE_LAMBDA { return Vec(10.0f) * xsimd::log10(value + Vec(kNearZero)); });
  }

  size_t frames_, columns_, width_;
  Floats sorted_db_;
};

double power_of(double level_db) { return std::pow(10.0, level_db / 10); }

/// The mean power of n levels in dB.
float mean_power(const float* levels_db, size_t n) {
  const Vec scale(static_cast<float>(std::log(10.0) / 10));
  Vec sums = zero();
  for (size_t i = 0; i < n; i += kLanes)
    sums += select(first_lanes(n - i), xsimd::exp(load_up_to(levels_db + i, n - i) * scale), zero());
  return sum(sums) / n;
}

std::vector<float> without_peaks(const float* levels, size_t n, size_t reach) {
  std::vector<float> opened(n);
  opening(levels, n, reach, opened.data());
  return opened;
}

/// Writes the level of the hiss in each band, and returns that of them all. First tones are taken out, then resonances.
double quiet_spectrum(const float* quiet_db, size_t groups, const std::vector<size_t>& edges, float* out) {
  const std::vector<float> smooth = without_peaks(quiet_db, groups, kToneGroups);
  std::vector<float> densities(edges.size() - 1);
  for (size_t band = 0; band < densities.size(); ++band)
    densities[band] = mean_power(&smooth[edges[band]], edges[band + 1] - edges[band]);
  densities = without_peaks(densities.data(), densities.size(), kResonanceBands);
  double whole = 0;
  for (size_t band = 0; band < densities.size(); ++band) {
    const double power = double{densities[band]} * (edges[band + 1] - edges[band]) / (edges.back() - edges.front());
    out[band] = static_cast<float>(decibels(power) - kQuietBiasDb);
    whole += power;
  }
  return decibels(whole) - kQuietBiasDb;
}

struct Drops {
  float cliff = 0, shelf = 0;
};

/// The steepest drop over `step` groups that starts just inside the band, and the same from a level shelf.
///
/// A slope that was already falling does not count: that is the skirt of audible sound. Nor is a hump a shelf.
Drops steepest_drops(const float* smooth, size_t low, size_t step, float lowest_foot) {
  Drops drops;
  for (size_t i = low + step / 8; i < low + step; ++i) {
    const float* const foot = smooth + i + step;
    const float drop = smooth[i] - std::max(*std::max_element(foot, foot + step / 4), lowest_foot);
    const float fall_before = smooth[i - step] - smooth[i];
    const float climb = std::max(0.0f, smooth[i] - smooth[i - std::min(i, 2 * step)]);
    drops.cliff = std::max(drops.cliff, drop - std::max(0.0f, fall_before));
    drops.shelf = std::max(drops.shelf, drop - std::abs(fall_before) - climb);
  }
  return drops;
}

/// From the frames' symmetries. A click is symmetric about every frequency, so rates nearby count against it.
double mirror(const float* symmetries, size_t rates, size_t frames, size_t stride) {
  const auto mean_size = [&](size_t column) {
    double re = 0, im = 0;
    for (size_t frame = 0; frame < frames; ++frame) {
      re += symmetries[frame * stride + column];
      im += symmetries[frame * stride + column + 1];
    }
    return std::sqrt(re * re + im * im) / frames;
  };
  double highest = 0, nearby = 0;
  for (size_t rate = 0; rate < rates; ++rate) {
    const size_t at = 2 * kSymmetryValues * rate, off = at + kSymmetryValues;
    highest = std::max({highest, mean_size(at), mean_size(at + 2)});
    nearby += (mean_size(off) + mean_size(off + 2)) / (2 * rates);
  }
  return std::max(0.0, highest - 2 * nearby);
}

void summarise(const HissSettings& settings, const float* measures, size_t frames, size_t stride, float* out) {
  const std::vector<size_t>& edges = settings.edges;
  const size_t groups = groups_of(settings), low = edges.front(), span = edges.back() - low, step = span / 5;
  const Ranked ranked(measures, frames, stride, kSpectrum + groups);
  const std::vector<float> quiet = ranked.quantile(kQuietShare), typical = ranked.quantile(0.5);
  const std::vector<float> loud = ranked.quantile(1 - kQuietShare);
  const double floor = quiet_spectrum(&quiet[kSpectrum], groups, edges, out);

  const float* const levels = &typical[kSpectrum];
  const std::vector<float> smooth = without_peaks(levels, groups, kToneGroups);
  std::vector<float> tones(span), in_band(&smooth[low], &smooth[low] + span);
  for (size_t i = 0; i < span; ++i) tones[i] = levels[low + i] - smooth[low + i];
  const float broad = broad_level(in_band.data(), span) - kTypicalBiasDb;
  float upper = static_cast<float>(decibels(mean_power(levels + low + 2 * step, span - 3 * step)));
  // A sweep can be there whenever the tapered piece is not.
  if (typical[kUpper] > typical[kTotal] - kSpillDb) upper = std::max(upper, typical[kUpper]);
  const Drops drops = steepest_drops(smooth.data(), low, step, upper - kImagesDb);

  // Tones fill the lulls between pulses. But the hiss under them still differs from frame to frame.
  std::vector<float> typical_bands(edges.size() - 1);
  const double typical_floor =
      quiet_spectrum(levels, groups, edges, typical_bands.data()) + kQuietBiasDb - kTypicalBiasDb;

  const double values[1 + kHissCues] = {
      floor,
      loud[kBand] - quiet[kBand],
      std::max(floor - (quiet[kLull] - kLullBiasDb), typical_floor - floor),
      *std::max_element(tones.begin(), tones.end()),
      typical[kRipple] - kNoiseRippleDb,
      broad - typical[kLines],
      typical[kPeakiness] - kNoisePeakinessDb,
      power_of(typical[kCoherence]),
      drops.cliff,
      drops.shelf,
      upper,
      typical[kTotal],
      mirror(measures + kSpectrum + groups, settings.slow_rates.size(), frames, stride),
      decibels(mean_power(&quiet[kSpectrum + low / 20], std::max<size_t>(low / 5, 1)) + kNearZero),
  };
  std::copy(std::begin(values), std::end(values), out + edges.size() - 1);
}

}  // namespace leakwise::LEAKWISE_ISA::hiss
