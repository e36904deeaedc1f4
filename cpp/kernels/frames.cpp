// Short-time spectra and cepstra. Each lane holds one frame, from whichever row, so after one transpose the window,
// DFT, filter bank and DCT take no shuffles, and a frame's result never depends on its neighbours.
#include "entries.h"
#include "lane_fft.h"

namespace leakwise::LEAKWISE_ISA {
namespace {

class Frames : public FramePlan {
 public:
  void run(const float* x, size_t rows, size_t n, float* out) const final {
    const size_t per_row = frames(n), total = rows * per_row;
    const Scratch<Complex> work(points_);
    const Scratch<Vec> measured(bin_count() + spare_ + padded(outputs));
    Vec* const samples = reinterpret_cast<Vec*>(static_cast<Complex*>(work));
    Vec* const values = measured + bin_count() + spare_;
    std::fill(values + outputs, values + padded(outputs), zero());

    for (size_t done = 0, t = 0; done < total; done += kLanes) {
      const size_t used = std::min(kLanes, total - done);
      const float* starts[kLanes];
      float before[kLanes] = {};
      for (size_t lane = 0; lane < used; ++lane) {
        starts[lane] = x + t * hop;
        if (t > 0) before[lane] = starts[lane][-1];
        if (++t == per_row) t = 0, x += n;
      }
      std::fill(starts + used, starts + kLanes, starts[0]);
      for (size_t i = frame; i < slots_.size(); ++i) samples[slots_[i]] = zero();
      const Vec energy = taper(starts, load(before), samples);
      fft_.run(work);
      measure(work, measured);
      finish(measured, energy, values);
      write(values, used, total - done, out + done * outputs);
    }
  }

 protected:
  explicit Frames(FrameSettings settings)
      : settings_(std::move(settings)),
        halved_(settings_.n_fft % 2 == 0),
        points_(halved_ ? settings_.n_fft / 2 : settings_.n_fft),
        fft_(points_) {
    frame = settings_.window.size();
    hop = settings_.hop;
    // An odd size has imaginary parts of zero, which follow its samples as padding does.
    for (size_t i = 0; i < 2 * points_; ++i) {
      const size_t point = halved_ ? i / 2 : i % points_, part = halved_ ? i % 2 : i / points_;
      slots_.push_back(static_cast<uint32_t>(2 * fft_.slot(point) + part));
    }
    for (size_t k = settings_.bins.first; k < settings_.bins.second; ++k)
      bins_.push_back(PackedBin::of(k, settings_.n_fft, points_, fft_));
  }

  size_t bin_count() const { return settings_.bins.second - settings_.bins.first; }
  /// What the measured bins must still be multiplied by. `finish` folds it into its tables.
  float bin_scale() const { return !halved_ ? 1 : settings_.squared ? 0.25f : 0.5f; }
  /// Turns the bins into `outputs` values. It may use spare_ vectors after the bins.
  virtual void finish(Vec* bins, Vec energy, Vec* values) const = 0;

  size_t spare_ = 0;

 private:
  /// Writes the pre-emphasised, windowed frames to their slots, and returns their sums of squares.
  LEAKWISE_APART Vec taper(const float* const* starts, Vec previous, Vec* out) const {
    const size_t length = frame;
    const float* const window = settings_.window.data();
    const uint32_t* const slots = slots_.data();
    const Vec emphasis(settings_.preemphasis);
    Vec energy[4] = {zero(), zero(), zero(), zero()};
    // Without pre-emphasis the sample before a frame has no say, even if it is NaN.
    if (settings_.preemphasis == 0) previous = zero();
    const auto put = [&](size_t i, size_t chain, Vec sample) LEAKWISE_LAMBDA {
      const Vec value = fnma(emphasis, previous, sample) * window[i];
      previous = sample;
      energy[chain % 4] = fma(value, value, energy[chain % 4]);
      out[slots[i]] = value;
    };
    const float* rows[kLanes];
    unroll<kLanes>([&](auto lane) LEAKWISE_LAMBDA { rows[lane] = starts[lane]; });
    size_t i = 0;
    // The processor cannot foresee the next frames, which follow the last lane's, so they are asked for here.
    const float* const next = starts[kLanes - 1] + length;
    // A quarter more than they advance by covers the unframed end of a row.
    const size_t step = (kLanes * kLanes * std::min(hop, length) / length + 1) * 5 / 4;
    for (size_t ahead = 0; i + kLanes <= length; i += kLanes, ahead += step) {
      constexpr size_t kLines = kLanes * kLanes / kLineFloats;
      unroll<kLines>([&](auto line) LEAKWISE_LAMBDA { prefetch(next, ahead + step * line / kLines); });
      transpose([&](size_t lane) LEAKWISE_LAMBDA { return held(load(rows[lane] + i)); },
                [&](size_t j, Vec sample) LEAKWISE_LAMBDA { put(i + j, j, sample); });
    }
    if (i < length) {
      Vec last[kLanes];
      for (size_t lane = 0; lane < kLanes; ++lane) last[lane] = load_first(starts[lane] + i, length - i);
      transpose([&](size_t lane) LEAKWISE_LAMBDA { return last[lane]; },
                [&](size_t j, Vec sample) LEAKWISE_LAMBDA { last[j] = sample; });
      for (size_t j = 0; i + j < length; ++j) put(i + j, 0, last[j]);
    }
    return (energy[0] + energy[1]) + (energy[2] + energy[3]);
  }

  /// An even size is transformed as half as many complex points, and only the wanted bins are unpacked.
  LEAKWISE_APART void measure(const Complex* z, Vec* out) const {
    const bool halved = halved_, squared = settings_.squared;
    for (const PackedBin& wanted : bins_) {
      const Complex bin = halved ? wanted.twice(z) : load_point(z, wanted.offset);
      *out++ = squared ? power(bin) : sqrt(power(bin));
    }
  }

  /// Writes `used` frames, of the `left` that `out` still has room for.
  void write(const Vec* values, size_t used, size_t left, float* out) const {
    const size_t width = outputs;
    // Last columns first: a whole vector may then spill into the next frame's place, which is written after it.
    for (size_t i = padded(width); i > 0;) {
      i -= kLanes;
      const auto read = [&](size_t j) LEAKWISE_LAMBDA { return values[i + j]; };
      if (left >= 2 * kLanes) {
        transpose(read, [&](size_t lane, Vec row) LEAKWISE_LAMBDA { store(out + lane * width + i, row); });
        continue;
      }
      Vec rows[kLanes];
      transpose(read, [&](size_t lane, Vec row) LEAKWISE_LAMBDA { rows[lane] = row; });
      for (size_t lane = 0; lane < used; ++lane)
        store_up_to(out + lane * width + i, rows[lane], (left - lane) * width - i);
    }
  }

  FrameSettings settings_;
  bool halved_;
  size_t points_;
  AnyLaneFft fft_;
  std::vector<uint32_t> slots_;  ///< Among the vectors of the DFT: of each sample, then of the zeros.
  std::vector<PackedBin> bins_;
};

class Spectrogram : public Frames {
 public:
  Spectrogram(FrameSettings settings, std::vector<float> scales)
      : Frames(std::move(settings)), scales_(std::move(scales)) {
    outputs = bin_count();
    for (float& scale : scales_) scale *= bin_scale();
  }

 private:
  void finish(Vec* bins, Vec, Vec* values) const override {
    const float* const scales = scales_.data();
    for (size_t k = 0, count = outputs; k < count; ++k) values[k] = bins[k] * scales[k];
  }

  std::vector<float> scales_;
};

/// Frames that go through a filter bank and a logarithm.
class Banked : public Frames {
 protected:
  Banked(FrameSettings settings, const std::vector<float>& bank, float floor)
      : Frames(std::move(settings)), floor_(floor) {
    const size_t bins = bin_count();
    filters_ = bank.size() / bins;
    for (size_t first = 0; first < filters_; first += kTogether) {
      const auto weight = [&](size_t j, size_t k) { return first + j < filters_ ? bank[(first + j) * bins + k] : 0; };
      Filters group = {};
      for (size_t j = 0; j < kTogether; ++j) {
        size_t start = 0, stop = bins;
        while (start < bins && weight(j, start) == 0) ++start;
        while (stop > start && weight(j, stop - 1) == 0) --stop;
        group.starts[j] = start;
        group.length = std::max(group.length, stop - start);
      }
      for (size_t& start : group.starts) start = std::min(start, bins - group.length);
      for (size_t k = 0; k < group.length; ++k)
        for (size_t j = 0; j < kTogether; ++j) weights_.push_back(weight(j, group.starts[j] + k) * bin_scale());
      groups_.push_back(group);
    }
  }

  /// Filters measured at once, which hides the latency of each. It divides kLanes, so `values` has room for them.
  static constexpr size_t kTogether = 4;

  size_t filter_count() const { return filters_; }

  /// Writes kTogether logarithms at a time, so it may pass filter_count().
  LEAKWISE_APART void log_bands(const Vec* bins, Vec* logs) const {
    const float* weight = weights_.data();
    for (const Filters& group : groups_) {
      Vec totals[kTogether] = {zero(), zero(), zero(), zero()};
      for (const Vec* bin = bins; bin < bins + group.length; ++bin, weight += kTogether)
        unroll<kTogether>([&](auto j)
                              LEAKWISE_LAMBDA { totals[j] = fma(bin[group.starts[j]], Vec(weight[j]), totals[j]); });
      take_logs(totals);
      unroll<kTogether>([&](auto j) LEAKWISE_LAMBDA { *logs++ = totals[j]; });
    }
  }

  /// NaN and infinity give NaN. A third the work of a general logarithm, since the floor is a normal number.
  template <size_t Count>
  LEAKWISE_INLINE void take_logs(Vec (&values)[Count]) const {
    // A least-squares fit of ln(1 + f) / f at Chebyshev points, for 1 + f between sqrt(1/2) and sqrt(2).
    static constexpr float kFit[] = {-0.10134057f, 0.162341893f, -0.172470137f, 0.198985651f,
                                     -0.24970071f, 0.333351135f, -0.500003636f, 0.99999994f};
    Vec fractions[Count], fits[Count];
    unroll<Count>([&](auto j) LEAKWISE_LAMBDA {
      const auto bits = xsimd::bitwise_cast<int32_t>(max(values[j], Vec(floor_)));
      const auto exponent = (bits - 0x3f3504f3) >> 23;  // Those are the bits of sqrt(1/2).
      fractions[j] = held(xsimd::bitwise_cast<float>(bits - (exponent << 23)) - 1.0f);
      values[j] = held(fma(to_float(exponent), Vec(0.69314718f), values[j] - values[j]));
      fits[j] = kFit[0];
    });
    unroll<std::size(kFit) - 1>([&](auto i) LEAKWISE_LAMBDA {
      unroll<Count>([&](auto j) LEAKWISE_LAMBDA { fits[j] = held(fma(fits[j], fractions[j], Vec(kFit[i + 1]))); });
    });
    unroll<Count>([&](auto j) LEAKWISE_LAMBDA { values[j] = fma(fits[j], fractions[j], values[j]); });
  }

 private:
  /// The bins under kTogether filters, each filter widened with zeros to the longest.
  struct Filters {
    size_t starts[kTogether], length;
  };

  size_t filters_;
  std::vector<Filters> groups_;
  std::vector<float> weights_;
  float floor_;
};

class LogBands : public Banked {
 public:
  LogBands(FrameSettings settings, const std::vector<float>& bank, float floor, float scale)
      : Banked(std::move(settings), bank, floor), scale_(scale) {
    outputs = filter_count();
  }

 private:
  void finish(Vec* bins, Vec, Vec* values) const override {
    log_bands(bins, values);
    const Vec scale(scale_);
    for (size_t i = 0, count = outputs; i < count; ++i) values[i] *= scale;
  }

  float scale_;
};

class Cepstrum : public Banked {
 public:
  Cepstrum(FrameSettings settings, const std::vector<float>& bank, const std::vector<float>& mixing, float floor,
           float energy_scale)
      : Banked(std::move(settings), bank, floor), energy_scale_(energy_scale) {
    const size_t filters = filter_count();
    terms_ = mixing.size() / filters;
    for (size_t first = 0; first < terms_; first += kMostTerms)
      for (size_t filter = 0; filter < filters; ++filter)
        for (size_t term = first; term < first + terms_at_once(first); ++term)
          mixing_.push_back(term < terms_ ? mixing[term * filters + filter] : 0);
    outputs = terms_ + (energy_scale != 0);
    spare_ = padded(filters);
  }

 private:
  static constexpr size_t kMostTerms = 3 * kTogether;  ///< Sums that the registers hold.

  size_t terms_at_once(size_t first) const {
    return std::min(kMostTerms, (terms_ - first + kTogether - 1) / kTogether * kTogether);
  }

  void finish(Vec* bins, Vec energy, Vec* values) const override {
    const size_t filters = filter_count();
    Vec* const logs = bins + bin_count();
    Vec log_energy[] = {energy};
    take_logs(log_energy);
    log_bands(bins, logs);
    const float* mixing = mixing_.data();
    for (size_t first = 0; first < terms_; first += kMostTerms) {
      with_constant<kTogether, 2 * kTogether, kMostTerms>(terms_at_once(first), [&](auto count) LEAKWISE_LAMBDA {
        constexpr size_t kCount = decltype(count)::value;
        Vec totals[kCount];
        unroll<kCount>([&](auto j) LEAKWISE_LAMBDA { totals[j] = zero(); });
        for (size_t i = 0; i < filters; ++i, mixing += kCount) {
          const Vec log = held(logs[i]);
          unroll<kCount>([&](auto j) LEAKWISE_LAMBDA { totals[j] = fma(log, Vec(mixing[j]), totals[j]); });
        }
        unroll<kCount>([&](auto j) LEAKWISE_LAMBDA { values[first + j] = totals[j]; });
      });
    }
    if (energy_scale_ != 0) values[terms_] = log_energy[0] * energy_scale_;
  }

  std::vector<float> mixing_;
  size_t terms_;
  float energy_scale_;
};

}  // namespace

std::shared_ptr<FramePlan> make_spectrogram(FrameSettings settings, std::vector<float> scales) {
  return std::make_shared<Spectrogram>(std::move(settings), std::move(scales));
}

std::shared_ptr<FramePlan> make_log_bands(FrameSettings settings, std::vector<float> bank, float floor, float scale) {
  return std::make_shared<LogBands>(std::move(settings), bank, floor, scale);
}

std::shared_ptr<FramePlan> make_cepstrum(FrameSettings settings, std::vector<float> bank, std::vector<float> mixing,
                                         float floor, float energy_scale) {
  return std::make_shared<Cepstrum>(std::move(settings), bank, mixing, floor, energy_scale);
}

}  // namespace leakwise::LEAKWISE_ISA
