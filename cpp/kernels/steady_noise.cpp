// The water method's evidence: the part of a sound that never stops, measured from a spectrogram.
#include "entries.h"
#include "ranks.h"

namespace leakwise::LEAKWISE_ISA {
namespace water {

constexpr double kTiny = 1e-30;
// Bins on each side. A Hann-windowed tone is narrower than the first, and a pipe's resonance wider. Resonances are what
// lies between the other two smoothings.
constexpr size_t kToneReach = 3, kFine = 2, kCoarse = 32;
// Ranks among the frames. The quiet level lies above the very quietest, which may be a fade or a muted start.
constexpr double kLow = 0.1, kQuiet = 1.0 / 3, kMiddle = 0.5, kTypical = 0.65, kLoud = 0.9;
// A frame this many times louder than the quiet level hides what lies under it; one as much fainter has faded.
constexpr double kPartlyUnheard = 2, kUnheard = 8;
// A band has a say in what the added sound is like for each decibel that it has risen beyond the first figure.
// The second keeps a say for all bands, which counts where none has risen.
constexpr double kIgnoredRiseDb = 3, kLeastSay = 0.05;
constexpr double kRoundingShare = 1e-6;  // Of the mean bin. A fainter one holds only rounding noise.

double rank(const float* column, size_t rows, size_t stride, double share) {
  return at_place(column, rows, stride, share * (rows - 1)) + kTiny;
}

struct Sound {
  const float* row(size_t frame) const { return power + frame * stride; }
  const float* power;
  size_t frames, stride, bins;
};

/// Each frame's power in each band, then in the floor's bands together, then in all.
class BandPowers {
 public:
  BandPowers(const Sound& sound, const std::vector<size_t>& edges, size_t floor_from)
      : hiss(edges.size() - 1), whole(hiss + 1), frames_(sound.frames), width_(padded(whole + 1)) {
    in_time_.resize(frames_ * width_);
    for (size_t frame = 0; frame < frames_; ++frame) {
      float* const row = &in_time_[frame * width_];
      for (size_t band = 0; band < hiss; ++band) {
        row[band] = total(sound.row(frame) + edges[band], edges[band + 1] - edges[band]);
      }
      row[hiss] = total(row + floor_from, hiss - floor_from);
      row[whole] = total(row, hiss);
    }
    sorted_ = in_time_;
    sort_columns(sorted_.data(), frames_, width_);
  }

  float at(size_t frame, size_t column) const { return in_time_[frame * width_ + column]; }
  float nth(size_t place, size_t column) const { return sorted_[place * width_ + column]; }
  double ranked(size_t column, double share) const { return rank(&sorted_[column], frames_, width_, share); }

  const size_t hiss, whole;  ///< Columns.

 private:
  const size_t frames_, width_;
  Floats in_time_, sorted_;
};

struct Heard {
  std::vector<size_t> frames;  ///< Neither masked nor faded. There is always one.
  std::vector<size_t> calm;    ///< Those of them that are not even partly so. There is always one.
  double unheard_share = 0;    ///< Some frames count in part.
};

Heard heard_frames(const BandPowers& powers, size_t frames) {
  const double quiet_hiss = powers.ranked(powers.hiss, kQuiet), quiet_whole = powers.ranked(powers.whole, kQuiet);
  const float always_heard = powers.nth(static_cast<size_t>(kQuiet * (frames - 1)), powers.hiss);
  Heard heard;
  heard.frames.reserve(frames);
  heard.calm.reserve(frames);
  for (size_t frame = 0; frame < frames; ++frame) {
    const float hiss = powers.at(frame, powers.hiss);
    const double rise = std::max(powers.at(frame, powers.whole) / quiet_whole, hiss / quiet_hiss);
    const double departure = std::max(rise, quiet_hiss / (hiss + kTiny));
    if (departure <= kUnheard || hiss == always_heard) heard.frames.push_back(frame);
    if (departure <= kPartlyUnheard || hiss == always_heard) heard.calm.push_back(frame);
    if (departure > kPartlyUnheard) {
      const double part = std::log(departure / kPartlyUnheard) / std::log(kUnheard / kPartlyUnheard);
      heard.unheard_share += std::min(1.0, part) / frames;
    }
  }
  if (heard.calm.empty()) heard.frames = heard.calm = {0};  // Only where the power is not finite.
  return heard;
}

std::vector<size_t> quieter_half(const BandPowers& powers, std::vector<size_t> frames) {
  const size_t count = static_cast<size_t>(kMiddle * (frames.size() - 1)) + 1;
  std::nth_element(frames.begin(), frames.begin() + (count - 1), frames.end(), [&](size_t a, size_t b) {
    return std::pair(powers.at(a, powers.hiss), a) < std::pair(powers.at(b, powers.hiss), b);
  });
  frames.resize(count);
  return frames;
}

void mean_spectrum(const Sound& sound, const std::vector<size_t>& frames, float* out) {
  for (size_t bin = 0; bin < sound.bins; bin += kLanes) {
    Vec sums = zero();
    for (size_t frame : frames) sums += load_up_to(sound.row(frame) + bin, sound.bins - bin);
    store(out + bin, sums / Vec(static_cast<float>(frames.size())));
  }
}

/// The variance of a bin's magnitude over its mean power. Within a band, the louder bins count for more.
double flicker(const Sound& sound, const std::vector<size_t>& frames, const std::vector<size_t>& edges,
               const float* says) {
  Floats steady(padded(sound.bins)), power(padded(sound.bins));
  for (size_t bin = 0; bin < sound.bins; bin += kLanes) {
    Vec magnitudes = zero(), powers = zero();
    for (size_t frame : frames) {
      const Vec value = load_up_to(sound.row(frame) + bin, sound.bins - bin);
      magnitudes += sqrt(value);
      powers += value;
    }
    store(&steady[bin], magnitudes * (magnitudes / Vec(static_cast<float>(frames.size()))));
    store(&power[bin], powers);
  }
  double varying = 0;
  for (size_t band = 0; band + 1 < edges.size(); ++band) {
    const size_t first = edges[band], width = edges[band + 1] - first;
    const double steady_share = (total(&steady[first], width) + kTiny) / (total(&power[first], width) + kTiny);
    varying += (1 - steady_share) * says[first] * width;
  }
  // A variance about the mean of so few frames is too small by one frame's share.
  return varying / total(says, sound.bins) * frames.size() / std::max<size_t>(frames.size() - 1, 1);
}

/// How much the level varies once each bin is divided by its quiet level, and multiplied by its say.
double wander_db(const Sound& sound, const float* quiet, const std::vector<size_t>& heard, const float* says) {
  const Vec least(static_cast<float>(kRoundingShare * total(quiet, sound.bins) / sound.bins + kTiny));
  Floats weights(padded(sound.bins));
  for (size_t bin = 0; bin < sound.bins; bin += kLanes) {
    store(&weights[bin], load(says + bin) / Vec(static_cast<float>(sound.bins)) / (load(quiet + bin) + least));
  }
  std::vector<float> whitened(heard.size());
  for (size_t i = 0; i < heard.size(); ++i) {
    Vec sums = zero();
    for (size_t bin = 0; bin < sound.bins; bin += kLanes) {
      sums = fma(load_up_to(sound.row(heard[i]) + bin, sound.bins - bin), load(&weights[bin]), sums);
    }
    whitened[i] = sum(sums);
  }
  std::sort(whitened.begin(), whitened.end());
  return decibels(rank(whitened.data(), heard.size(), 1, kTypical) / rank(whitened.data(), heard.size(), 1, kLow));
}

/// How far the emptiest part of the hiss band lies under the fullest part of the spectrum.
double depth_db(const float* noise, size_t bins, size_t first_hiss) {
  const double fullest = *std::max_element(noise, noise + bins);
  const double emptiest = *std::min_element(noise + first_hiss, noise + bins);
  return decibels((fullest + kTiny) / (emptiest + kTiny));
}

/// How far a spectrum strays from its own trend, beyond what averaging so few frames leaves of any noise.
double ringing_db(const float* noise, size_t bins, size_t frames) {
  const Vec least(static_cast<float>(kRoundingShare * total(noise, bins) / bins + kTiny));
  std::vector<float> logs(bins);
  map(noise, bins, logs.data(), [&](Vec level) LEAKWISE_LAMBDA { return xsimd::log(level + least); });
  std::vector<double> running(bins + 1);
  for (size_t bin = 0; bin < bins; ++bin) running[bin + 1] = running[bin] + logs[bin];
  const auto mean = [&](size_t bin, size_t reach) {
    return (running[bin + reach + 1] - running[bin - reach]) / static_cast<int>(2 * reach + 1);
  };
  double squares = 0;
  for (size_t bin = kFine; bin + kFine < bins; ++bin) {
    const double stray = mean(bin, kFine) - mean(bin, std::min({kCoarse, bin, bins - 1 - bin}));
    squares += stray * stray;
  }
  const double chance = 2.0 / (2 * kFine + 1) / frames;  // Hann-windowed bins are independent only two apart.
  return 10 / std::log(10.0) * std::sqrt(std::max(squares / bins - chance, 0.0));
}

}  // namespace water

void steady_noise(const float* power, size_t frames, size_t stride, const std::vector<size_t>& edges, size_t floor_from,
                  const double* usual_db, float* out) {
  using namespace water;
  const Sound sound{power, frames, stride, edges.back()};
  const BandPowers powers(sound, edges, floor_from);
  const Heard heard = heard_frames(powers, frames);

  const size_t bins = sound.bins, first_hiss = edges[floor_from];
  Floats quiet(padded(bins)), noise(padded(bins));
  const std::vector<size_t> quiet_frames = quieter_half(powers, heard.frames);
  mean_spectrum(sound, quiet_frames, quiet.data());
  opening(quiet.data(), bins, kToneReach, noise.data());
  // Up to twice what the opening leaves is the noise's own ripple.
  for (size_t bin = 0; bin < bins; ++bin) noise[bin] = std::min(quiet[bin], 2 * noise[bin]);
  const auto noise_in = [&](size_t first, size_t stop) { return total(&noise[first], stop - first) + kTiny; };
  const auto noise_share = [&](size_t first, size_t stop) {
    return noise_in(first, stop) / (total(&quiet[first], stop - first) + kTiny);
  };

  Floats equal_says(padded(bins)), added_says(padded(bins));
  std::fill_n(equal_says.data(), bins, 1.0f);
  double floor = kTiny, everything = kTiny, least_swell = INFINITY;
  for (size_t band = 0; band + 1 < edges.size(); ++band) {
    const double with_tones = powers.ranked(band, kQuiet);
    const double level = with_tones * noise_share(edges[band], edges[band + 1]);
    const double level_db = decibels(level + kTiny);
    *out++ = static_cast<float>(level_db);
    const double say = kLeastSay + std::fmax(level_db - usual_db[band] - kIgnoredRiseDb, 0);
    std::fill(added_says.data() + edges[band], added_says.data() + edges[band + 1], static_cast<float>(say));
    least_swell = std::min(least_swell, powers.ranked(band, kTypical) / powers.ranked(band, kLow));
    everything += with_tones;
    floor += band >= floor_from ? level : 0;
  }
  const double cues[kSteadyNoiseCues] = {
      heard.unheard_share,
      decibels(floor / everything),
      wander_db(sound, quiet.data(), heard.frames, equal_says.data()),
      decibels(powers.ranked(powers.hiss, kLoud) / powers.ranked(powers.hiss, kLow)),
      1 - noise_share(first_hiss, bins),
      1 - noise_share(0, bins),
      depth_db(noise.data(), bins, first_hiss),
      ringing_db(noise.data(), bins, quiet_frames.size()),
      decibels(least_swell),
      flicker(sound, heard.calm, edges, added_says.data()),
      wander_db(sound, quiet.data(), heard.frames, added_says.data()),
  };
  std::copy(std::begin(cues), std::end(cues), out);
}

}  // namespace leakwise::LEAKWISE_ISA
