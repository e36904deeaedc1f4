// The ultrasonic method's evidence: what is measured of each frame.
#include <numeric>

#include "entries.h"
#include "hiss.h"
#include "signal_fft.h"

namespace leakwise::LEAKWISE_ISA {
namespace hiss {

constexpr float kToneRatio = 10;         // In one frame, noise seldom lifts a group this far over its neighbours.
constexpr float kEmptyShare = 1e-4f;     // Of the hiss. Bins that hold less stay empty when the rest are whitened.
constexpr size_t kOffRateBins = 13;      // From a slow rate to the one nearby: well beyond the taper's main lobe.
constexpr Range kUpperBands = {16, 32};  // Of the frequency pattern: the middle of the band.

/// A spectrum with its real parts in one run and its imaginary parts in another.
struct Bins {
  Bins from(size_t first) const { return {re + first, im + first}; }
  Complex get(size_t i, size_t stop) const { return {load_up_to(re + i, stop - i), load_up_to(im + i, stop - i)}; }
  void set(size_t i, size_t stop, Complex value) const {
    store_up_to(re + i, value.re, stop - i);
    store_up_to(im + i, value.im, stop - i);
  }
  float *re, *im;
};

/// Room for `count` spectra.
class Spectra {
 public:
  Spectra(size_t count, size_t bins) : pitch_(padded(bins)), values_(2 * count * pitch_) {}
  Bins operator[](size_t index) const { return {values_ + 2 * index * pitch_, values_ + (2 * index + 1) * pitch_}; }

 private:
  size_t pitch_;
  Scratch<float> values_;
};

LEAKWISE_INLINE Complex conjugate(Complex a) { return {a.re, -a.im}; }

/// The spectrum of a frame's tapered start, over its length, with the bins in order.
class TaperedFft {
 public:
  explicit TaperedFft(const std::vector<float>& taper)
      : fft_(taper.size()), taper_(padded(taper.size())), places_(taper.size() / 2 + 1), signs_(places_.size()) {
    for (size_t i = 0; i < taper.size(); ++i) taper_[i] = taper[i] / taper.size();
    // Every bin of a one-sample delay lags, so one that leads is held as its conjugate.
    Floats delay(taper.size());
    delay[1] = 1;
    const Scratch<Complex> work(fft_.workspace());
    fft_.spectrum(delay.data(), work);
    const std::vector<int32_t> bins = fft_.bins();
    for (size_t i = 0; i < bins.size(); ++i) {
      if (bins[i] < 0) continue;
      places_[bins[i]] = static_cast<uint32_t>(i / kLanes * 2 * kLanes + i % kLanes);
      signs_[bins[i]] = as_floats(work)[places_[bins[i]] + kLanes] > 0 ? -1 : 1;
    }
  }

  size_t bins() const { return places_.size(); }
  size_t workspace() const { return fft_.workspace() + vectors_for(fft_.size()); }

  void run(const float* x, Complex* work, Bins out) const {
    float* const piece = as_floats(work + fft_.workspace());
    const size_t n = fft_.size();
    remove_mean(x, n, piece);
    for (size_t i = 0; i < n; i += kLanes) store(piece + i, load_up_to(piece + i, n - i) * load(&taper_[i]));
    fft_.spectrum(piece, work);
    for (size_t bin = 0; bin < bins(); ++bin) {
      const float* const re = as_floats(work) + places_[bin];
      out.re[bin] = re[0];
      out.im[bin] = re[kLanes] * signs_[bin];
    }
  }

 private:
  static float* as_floats(Complex* points) { return reinterpret_cast<float*>(points); }

  SignalFft fft_;
  Floats taper_;
  std::vector<uint32_t> places_;
  std::vector<float> signs_;
};

/// The measures that come from the untapered patterns.
void measure_patterns(const Patterns& patterns, size_t frame, float* measures) {
  constexpr size_t kBlocks = Patterns::kBlocks, kValues = Patterns::kValues;
  const float *const blocks = patterns.rms + frame * kValues, *const bands = patterns.spectrum + frame * kValues;
  const auto square = [](float value) { return value * value; };
  float reordered[kValues];
  std::copy_n(bands, kValues, reordered);
  measures[kTotal] = square(rms(blocks, kBlocks));
  measures[kBand] = square(patterns.band_scale * rms(blocks + kBlocks + 1, kBlocks - 2));  // Spill lands at the ends.
  measures[kUpper] =
      square(patterns.flat_scale * rms(bands + kUpperBands.first, kUpperBands.second - kUpperBands.first));
  measures[kLull] = square(lull(patterns, frame));
  measures[kLines] = square(patterns.flat_scale * broad_level(reordered, kValues));
}

/// Measures one frame's tapered spectrum at a time.
class SpectrumMeter {
 public:
  SpectrumMeter(const HissSettings& settings, const TaperedFft& fft)
      : settings_(settings),
        fft_(fft),
        high_(settings.band.second),
        groups_(groups_of(settings)),
        first_group_(settings.band.first / kHissGroup),
        stop_group_(high_ / kHissGroup),
        work_(fft.workspace()),
        spectra_(2, fft.bins()),
        power_(padded(fft.bins())),
        hiss_(stop_group_),
        is_hiss_(high_) {}

  /// Writes the groups, their ripple and the symmetries. Returns the spectrum up to the band's end with every bin
  /// levelled, which lasts until the next call.
  Bins run(const float* x, float* measures) const {
    const Bins bins = spectra_[0], reversed = spectra_[1];
    float* const groups = measures + kSpectrum;
    fft_.run(x, work_, bins);
    group_powers(bins, groups);
    opening(groups + first_group_, stop_group_ - first_group_, kToneGroups, hiss_ + first_group_);
    whiten(bins);
    for (size_t group = first_group_; group < stop_group_; ++group)
      std::fill_n(is_hiss_ + group * kHissGroup, kHissGroup, groups[group] < kToneRatio * hiss_[group] ? 1.0f : 0.0f);
    measures[kRipple] = ripple(groups);
    std::reverse_copy(bins.re, bins.re + high_, reversed.re);
    std::reverse_copy(bins.im, bins.im + high_, reversed.im);
    float* out = groups + groups_;
    for (size_t rate : settings_.slow_rates) {
      for (size_t offset : {size_t{0}, kOffRateBins}) {
        symmetry(bins, reversed, rate + offset, out);
        out += kSymmetryValues;
      }
    }
    return bins;
  }

 private:
  void group_powers(Bins bins, float* groups) const {
    for (size_t i = 0; i < fft_.bins(); i += kLanes) store(power_ + i, power(bins.get(i, fft_.bins())));
    const float* members = power_;
    for (size_t group = 0; group < groups_; ++group, members += kHissGroup)
      groups[group] = std::accumulate(members + 1, members + kHissGroup, members[0]) / kHissGroup;
  }

  /// How unequal the bins of a group are, as their mean power over their mean magnitude squared. Tones that lie too
  /// close together to stand out as groups raise it. Those that do stand out are left out.
  float ripple(const float* groups) const {
    float* const magnitudes = power_;
    for (size_t i = 0; i < high_; i += kLanes) store(magnitudes + i, sqrt(load(power_ + i)));
    float ratios = 1, count = 1;
    for (size_t group = first_group_; group < stop_group_; ++group) {
      const float* const members = magnitudes + group * kHissGroup;
      const float mean = std::accumulate(members + 1, members + kHissGroup, members[0]) / kHissGroup;
      const float is_hiss = is_hiss_[group * kHissGroup];
      ratios += is_hiss * groups[group] / (mean * mean + kNearZero);
      count += is_hiss;
    }
    return ratios / count;
  }

  void whiten(Bins bins) const {
    const size_t count = stop_group_ - first_group_;
    const Vec least(total(hiss_ + first_group_, count) / count * kEmptyShare + kNearZero);
    for (size_t i = 0; i < high_; i += kLanes)
      bins.set(i, high_, bins.get(i, high_) * (Vec(1.0f) / sqrt(load(power_ + i) + least)));
  }

  /// A drive's harmonics can mirror each other too, so tones are left out.
  void symmetry(Bins bins, Bins reversed, size_t rate, float* out) const {
    const size_t first = std::max(first_group_, rate / 2 / kHissGroup + 1) * kHissGroup;
    const size_t stop = std::min(stop_group_, rate / kHissGroup) * kHissGroup;
    Complex sums = {zero(), zero()}, squares = sums;
    Vec counts = zero();
    for (size_t i = first; i < stop; i += kLanes) {
      const Vec wanted = load_up_to(is_hiss_ + i, stop - i);
      const Complex mirrors = reversed.from(high_ - 1 + i - rate).get(0, stop - i);  // Bins rate - i and down.
      const Complex product = bins.get(i, stop) * mirrors * wanted;
      sums = sums + product;
      squares = squares + product * product;
      counts += wanted;
    }
    const float count = 1 + sum(counts);
    for (Vec part : {sums.re, sums.im, squares.re, squares.im}) *out++ = sum(part) / count;
  }

  const HissSettings& settings_;
  const TaperedFft& fft_;
  const size_t high_, groups_, first_group_, stop_group_;
  const Scratch<Complex> work_;
  const Spectra spectra_;
  const Scratch<float> power_, hiss_, is_hiss_;
};

/// The inverse DFTs of up to kLanes bands, one in each lane. Their real and imaginary parts come swapped, which no
/// measure here can tell.
class Envelopes {
 public:
  Envelopes(const AnyLaneFft& fft, size_t size) : size(size), fft_(fft), points_(size + 1) {}

  /// read(lane, i) gives the bins from i on, for each lane < count.
  template <class Read>
  void transform(size_t count, Read read) const {
    const Vec scale(1.0f / size);
    for (size_t i = 0; i < size; i += kLanes) {
      Complex rows[kLanes];
      const auto bin = [&](size_t j) -> Complex& { return points_[i + j < size ? fft_.slot(i + j) : size]; };
      for (size_t lane = 0; lane < kLanes; ++lane)
        rows[lane] = lane < count ? read(lane, i) * scale : Complex{zero(), zero()};
      transpose([&](size_t lane) LEAKWISE_LAMBDA { return rows[lane].re; },
                [&](size_t j, Vec v) LEAKWISE_LAMBDA { bin(j).im = v; });
      transpose([&](size_t lane) LEAKWISE_LAMBDA { return rows[lane].im; },
                [&](size_t j, Vec v) LEAKWISE_LAMBDA { bin(j).re = v; });
    }
    fft_.run(points_);
  }

  Complex operator[](size_t time) const { return load_point(points_ + fft_.place(time)); }

  const size_t size;

 private:
  const AnyLaneFft& fft_;
  const Scratch<Complex> points_;  ///< The last takes what passes the end.
};

/// The fourth moment over the second squared: least for a slow sweep, most for a click.
Vec peakiness(const Envelopes& z) {
  Vec second = zero(), fourth = zero();
  for (size_t i = 0; i < z.size; ++i) {
    const Vec level = power(z[i]);
    second += level;
    fourth = fma(level, level, fourth);
  }
  const Vec n(static_cast<float>(z.size));
  return fourth / n / (second / n * (second / n) + Vec(kNearZero));
}

/// The highest peak of a whitened cross-correlation. A pair that is `coherent` with no delay may be one signal twice,
/// or share electrical noise, and reads 0.
Vec coherence(const Envelopes& correlation, float coherent) {
  const size_t last = correlation.size - 1;
  const Vec undelayed = max(power(correlation[0]), max(power(correlation[1]), power(correlation[last])));
  Vec delayed = zero();
  for (size_t delay = 2; delay < last; ++delay) delayed = max(delayed, power(correlation[delay]));
  const Vec peak = sqrt(max(delayed, undelayed));
  return select((peak < Vec(coherent)) | (delayed > undelayed), peak, zero());
}

/// Each frame with the next microphone's. Repeats that only fill a row make no pair.
std::vector<std::pair<size_t, size_t>> neighbours(const Members& members) {
  std::vector<std::pair<size_t, size_t>> pairs;
  pairs.reserve(members.rows * members.width);
  for (size_t r = 0; r < members.rows; ++r) {
    for (size_t i = 0; i < members.width; ++i) {
      const int64_t frame = members.row(r)[i], next = members.row(r)[(i + 1) % members.width];
      if (frame != next) pairs.emplace_back(frame, next);
    }
  }
  return pairs;
}

class Plan : public HissPlan {
 public:
  explicit Plan(HissSettings settings)
      : settings_(std::move(settings)),
        width_(settings_.band.second - settings_.band.first),
        tapered_fft_(settings_.taper),
        band_fft_(width_) {
    tapered = settings_.taper.size();
    outputs = kSpectrum + groups_of(settings_) + 2 * kSymmetryValues * settings_.slow_rates.size();
    bands = settings_.edges.size() - 1;
  }

  void measure(const float* x, size_t n, const Patterns& patterns, const Members& members, float* out) const override {
    const SpectrumMeter meter(settings_, tapered_fft_);
    const Spectra whitened(patterns.count, width_);
    for (size_t frame = 0; frame < patterns.count; ++frame) {
      float* const measures = out + frame * outputs;
      measure_patterns(patterns, frame, measures);
      const Bins band = meter.run(x + frame * n, measures).from(settings_.band.first);
      std::copy_n(band.re, width_, whitened[frame].re);
      std::copy_n(band.im, width_, whitened[frame].im);
      measures[kCoherence] = 0;
    }
    const Envelopes envelopes(band_fft_, width_);
    measure_peakiness(whitened, patterns.count, envelopes, out);
    measure_coherence(whitened, members, envelopes, out);
  }

  void summarise(const float* measures, size_t frames, float* out) const override {
    hiss::summarise(settings_, measures, frames, outputs, out);
  }

 private:
  void measure_peakiness(const Spectra& whitened, size_t frames, const Envelopes& envelopes, float* out) const {
    for (size_t first = 0; first < frames; first += kLanes) {
      const size_t count = std::min(kLanes, frames - first);
      envelopes.transform(count, [&](size_t lane, size_t i) { return whitened[first + lane].get(i, width_); });
      float peaks[kLanes];
      store(peaks, peakiness(envelopes));
      for (size_t lane = 0; lane < count; ++lane) out[(first + lane) * outputs + kPeakiness] = peaks[lane];
    }
  }

  /// A frame gets the highest coherence of its pairs.
  void measure_coherence(const Spectra& whitened, const Members& members, const Envelopes& correlations,
                         float* out) const {
    const auto pairs = neighbours(members);
    for (size_t first = 0; first < pairs.size(); first += kLanes) {
      const size_t count = std::min(kLanes, pairs.size() - first);
      correlations.transform(count, [&](size_t lane, size_t i) {
        const auto [frame, next] = pairs[first + lane];
        return whitened[frame].get(i, width_) * conjugate(whitened[next].get(i, width_));
      });
      float peaks[kLanes];
      store(peaks, coherence(correlations, settings_.coherent));
      for (size_t lane = 0; lane < count; ++lane) {
        for (size_t frame : {pairs[first + lane].first, pairs[first + lane].second}) {
          float& highest = out[frame * outputs + kCoherence];
          highest = std::max(highest, peaks[lane]);
        }
      }
    }
  }

  HissSettings settings_;
  size_t width_;  ///< Bins in the band.
  TaperedFft tapered_fft_;
  AnyLaneFft band_fft_;
};

}  // namespace hiss

std::shared_ptr<HissPlan> make_hiss(HissSettings settings) { return std::make_shared<hiss::Plan>(std::move(settings)); }

}  // namespace leakwise::LEAKWISE_ISA
