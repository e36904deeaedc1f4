// Polyphase resampling. Positions are whole numbers and remainders, and an output's products are always summed in the
// same order, so it is the same in whichever call it falls.
#include <array>

#include "entries.h"

namespace leakwise::LEAKWISE_ISA {
namespace {

constexpr size_t kSourcePiece = 4096;  ///< Samples cleaned at a time, which then stay in the first-level cache.

/// Copies x[start : start + count], with the ends repeated and non-finite samples as 0.
void read_clean(const float* x, size_t n, int64_t start, size_t count, float* out) {
  const auto finite = [](float value) { return std::isfinite(value) ? value : 0.0f; };
  const size_t head = std::clamp<int64_t>(-start, 0, count),
               stop = std::clamp<int64_t>(int64_t(n) - start, head, count);
  std::fill(out, out + head, finite(x[0]));
  if (head < stop)
    map(x + (start + int64_t(head)), stop - head, out + head,
        [](Vec v) { return select(abs(v) < Vec(INFINITY), v, zero()); });
  std::fill(out + stop, out + count, finite(x[n - 1]));
}

class Copy : public ResamplePlan {
  void run(const float* x, size_t n, int64_t start, uint64_t, float* out, size_t count) const override {
    read_clean(x, n, start, count, out);
  }
};

/// For ratios whose phases soon repeat. Neighbouring outputs lie across the lanes, so nothing is summed across them,
/// and each vector of taps serves several cycles of the phases.
class ShortCycle : public ResamplePlan {
 public:
  static bool suits(size_t taps, uint64_t step, uint64_t denominator) {
    return denominator <= 256 && step <= 1024 &&
           (taps + kLanes * step / denominator) * cycle_for(denominator) <= 1 << 16;
  }

  ShortCycle(const float* table, size_t taps, size_t numerator, size_t phases)
      : cycle_(cycle_for(phases)),
        advance_(cycle_ / phases * numerator),
        span_(taps + (kLanes - 1) * numerator / phases + 1),
        taps_(padded(cycle_) * span_),
        place_(phases) {
    for (size_t j = 0; j < cycle_; ++j) {
      const size_t position = j * numerator / phases, phase = j * numerator % phases;
      if (j % kLanes == 0) starts_.push_back(position);
      if (j < phases) place_[phase] = j;
      float* const column = &taps_[(j / kLanes * span_ + position - starts_.back()) * kLanes + j % kLanes];
      for (size_t t = 0; t < taps; ++t) column[t * kLanes] = table[phase * taps + t];
    }
  }

  void run(const float* x, size_t n, int64_t start, uint64_t remainder, float* out, size_t count) const override {
    size_t skip = place_[remainder];
    start -= skip * step / denominator;
    const size_t most_cycles = (kSourcePiece / std::max(advance_, cycle_) / kTogether + 1) * kTogether;
    const Scratch<float> source(most_cycles * advance_ + span_), made(most_cycles * cycle_ + kLanes);
    while (count > 0) {
      const size_t taken = std::min(count, most_cycles * cycle_ - skip);
      const size_t groups = (skip + taken - 1) / (kTogether * cycle_) + 1;
      read_clean(x, n, start, groups * kTogether * advance_ + span_, source);
      for (size_t c = 0; c < groups * kTogether; c += kTogether) convolve(source + c * advance_, made + c * cycle_);
      out = std::copy_n(made + skip, taken, out);
      start += most_cycles * advance_;
      count -= taken;
      skip = 0;
    }
  }

 private:
  static constexpr size_t kTogether = 8;  ///< Cycles computed at once: enough sums to hide the latency of each.

  /// The fewest whole periods that nearly fill their vectors.
  static size_t cycle_for(size_t period) {
    size_t cycle = period;
    while (padded(cycle) * 14 > cycle * 15) cycle += period;
    return cycle;
  }

  void convolve(const float* x, float* out) const {
    // Backwards, because a cycle's last vector spills into the next cycle's first.
    for (size_t v = starts_.size(); v-- > 0;) {
      Vec totals[kTogether];
      const float* from[kTogether];
      unroll<kTogether>([&](auto c) LEAKWISE_LAMBDA { totals[c] = zero(), from[c] = x + c * advance_ + starts_[v]; });
      const float* taps = &taps_[v * span_ * kLanes];
#pragma GCC unroll 2
      for (size_t t = 0; t < span_; ++t, taps += kLanes) {
        const Vec tap = load(taps);
        unroll<kTogether>([&](auto c) LEAKWISE_LAMBDA { totals[c] = fma(Vec(from[c][t]), tap, totals[c]); });
      }
      unroll<kTogether>([&](auto c) LEAKWISE_LAMBDA { store(out + c * cycle_ + v * kLanes, totals[c]); });
    }
  }

  size_t cycle_, advance_;      ///< Outputs and source samples in a cycle.
  size_t span_;                 ///< Source samples that a vector of outputs reads.
  Floats taps_;                 ///< By vector of outputs, then by source sample.
  std::vector<size_t> starts_;  ///< Each vector's first source sample.
  std::vector<size_t> place_;   ///< The first output of a cycle that has each phase.
};

/// For any ratio: each output is a dot product with its own row of taps, or lies between those with two rows.
class AnyRatio : public ResamplePlan {
 public:
  AnyRatio(const float* table, size_t phases, size_t taps, bool interpolate)
      : phases_(phases), taps_(padded(taps)), table_((phases + 2) * taps_) {
    for (size_t p = 0; p <= phases + 1; ++p) std::copy_n(table + std::min(p, phases) * taps, taps, &table_[p * taps_]);
    const size_t vectors = taps_ / kLanes < kUnrolled ? taps_ / kLanes : 0;
    const auto lengths = std::make_index_sequence<kUnrolled>();
    loop_ = interpolate ? loops<true>(lengths)[vectors] : loops<false>(lengths)[vectors];
  }

  void run(const float* x, size_t n, int64_t start, uint64_t remainder, float* out, size_t count) const override {
    const size_t most_step = step / denominator + 1;
    const size_t piece = padded(std::min(count, std::max(kSourcePiece, 8 * taps_) / most_step + 1));
    const Scratch<float> source(piece * most_step + taps_);
    for (size_t done = 0; done < count; done += piece) {
      const size_t outputs = std::min(piece, count - done);
      const auto end = remainder + static_cast<__uint128_t>(step) * padded(outputs);
      const size_t span = static_cast<size_t>(end / denominator);
      read_clean(x, n, start, span + taps_, source);
      (this->*loop_)(source, remainder, out + done, outputs);
      start += span;
      remainder = static_cast<uint64_t>(end % denominator);
    }
  }

 private:
  using Loop = void (AnyRatio::*)(const float*, uint64_t, float*, size_t) const;
  static constexpr size_t kUnrolled = 9;  ///< Filters of fewer vectors than this have a loop of their own.

  template <bool Interpolate, size_t... Vectors>
  static std::array<Loop, kUnrolled> loops(std::index_sequence<Vectors...>) {
    return {&AnyRatio::convolve<Interpolate, Vectors>...};
  }

  /// The products of x and the taps, summed into lanes. Vectors is the filter's length, or 0 for any.
  template <size_t Vectors>
  static LEAKWISE_INLINE Vec products(const float* x, const float* taps, size_t length) {
    Vec total = load(x) * load(taps);
    if constexpr (Vectors > 0) {
      unroll<Vectors - 1>([&](auto j) LEAKWISE_LAMBDA {
        total = fma(load(x + (j + 1) * kLanes), load(taps + (j + 1) * kLanes), total);
      });
      return total;
    } else {
      Vec other = zero();
      size_t i = kLanes;
      for (; i + kLanes < length; i += 2 * kLanes) {
        other = fma(load(x + i), load(taps + i), other);
        total = fma(load(x + i + kLanes), load(taps + i + kLanes), total);
      }
      if (i < length) other = fma(load(x + i), load(taps + i), other);
      return total + other;
    }
  }

  template <bool Interpolate, size_t Vectors>
  void convolve(const float* x, uint64_t first_remainder, float* out, size_t count) const {
    const size_t taps = Vectors ? Vectors * kLanes : taps_, whole = step / denominator;
    // With a row for every phase, remainders are kept in units of rows, which saves a multiplication.
    const uint64_t unit = Interpolate ? 1 : taps, part = step % denominator * unit, wrap = denominator * unit;
    const float to_phase = static_cast<float>(double(phases_) / double(denominator));
    const float* const table = table_.data();
    uint64_t remainder = first_remainder * unit;
    for (size_t i = 0; i < count; i += kLanes) {
      Vec totals[kLanes];
#pragma GCC unroll 2
      for (Vec& total : totals) {
        if constexpr (Interpolate) {
          const float phase = float(int64_t(remainder)) * to_phase;
          const int64_t row = static_cast<int64_t>(phase);
          const Vec low = products<Vectors>(x, table + row * taps, taps);
          total = fma(products<Vectors>(x, table + (row + 1) * taps, taps) - low, Vec(phase - float(row)), low);
        } else {
          total = products<Vectors>(x, table + remainder, taps);
        }
        const bool carry = remainder >= wrap - part;
        remainder = carry ? remainder - (wrap - part) : remainder + part;
        x += whole + carry;
      }
      store_up_to(out + i, sum_each([&](size_t lane) LEAKWISE_LAMBDA { return totals[lane]; }), count - i);
    }
  }

  size_t phases_, taps_;
  Floats table_;  ///< Rows padded with zeros to whole vectors, and the last twice for a phase that rounds up.
  Loop loop_;
};

}  // namespace

std::shared_ptr<ResamplePlan> make_resampler(const float* table, size_t phases, size_t taps, uint64_t step,
                                             uint64_t denominator) {
  std::shared_ptr<ResamplePlan> plan;
  if (taps == 1 && step == denominator && table[0] == 1) {
    plan = std::make_shared<Copy>();
  } else if (phases == denominator && ShortCycle::suits(taps, step, denominator)) {
    plan = std::make_shared<ShortCycle>(table, taps, step, phases);
  } else {
    plan = std::make_shared<AnyRatio>(table, phases, taps, phases != denominator);
  }
  plan->step = step;
  plan->denominator = denominator;
  return plan;
}

}  // namespace leakwise::LEAKWISE_ISA
