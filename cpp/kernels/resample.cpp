// Polyphase resampling. Positions are whole numbers and remainders, so an output is the same in whichever call it
// falls.
#include "entries.h"

namespace leakwise::LEAKWISE_ISA {
namespace {

class Polyphase : public ResamplePlan {
 public:
  Polyphase(const float* table, size_t phases, size_t taps, uint64_t source_step, uint64_t step_denominator)
      : phases_(phases), taps_(padded(taps)), table_((phases + 2) * taps_) {
    step = source_step;
    denominator = step_denominator;
    copies_ = taps == 1 && step == denominator && table[0] == 1;
    for (size_t p = 0; p <= phases; ++p) std::copy_n(table + p * taps, taps, &table_[p * taps_]);
  }

  void run(const float* x, size_t n, int64_t start, uint64_t remainder, float* out, size_t count) const override {
    if (copies_) return read(x, n, start, count, out);
    const size_t most_step = step / denominator + 1;
    const size_t piece = padded(std::min(count, std::max<size_t>(4096, 8 * taps_) / most_step + 1));
    const Scratch<float> source(piece * most_step + taps_);
    for (size_t done = 0; done < count; done += piece) {
      const size_t outputs = std::min(piece, count - done);
      const auto end = remainder + static_cast<__uint128_t>(step) * padded(outputs);
      const size_t span = static_cast<size_t>(end / denominator);
      read(x, n, start, span + taps_, source);
      (this->*loop())(source, remainder, out + done, outputs);
      start += span;
      remainder = static_cast<uint64_t>(end % denominator);
    }
  }

 private:
  using Loop = void (Polyphase::*)(const float*, uint64_t, float*, size_t) const;

  Loop loop() const {
    if (phases_ != denominator) return &Polyphase::convolve<true, 0>;
    constexpr Loop kUnrolled[] = {
        &Polyphase::convolve<false, 0>, &Polyphase::convolve<false, 1>, &Polyphase::convolve<false, 2>,
        &Polyphase::convolve<false, 3>, &Polyphase::convolve<false, 4>, &Polyphase::convolve<false, 5>,
        &Polyphase::convolve<false, 6>, &Polyphase::convolve<false, 7>, &Polyphase::convolve<false, 8>};
    return kUnrolled[taps_ / kLanes < std::size(kUnrolled) ? taps_ / kLanes : 0];
  }

  /// Copies x[start : start + count], with the ends repeated and non-finite samples as 0.
  static void read(const float* x, size_t n, int64_t start, size_t count, float* out) {
    const auto finite = [](float value) { return std::isfinite(value) ? value : 0.0f; };
    const size_t head = std::clamp<int64_t>(-start, 0, count),
                 stop = std::clamp<int64_t>(int64_t(n) - start, head, count);
    std::fill(out, out + head, finite(x[0]));
    if (head < stop)
      map(x + (start + head), stop - head, out + head, [](Vec v) { return select(abs(v) < Vec(INFINITY), v, zero()); });
    std::fill(out + stop, out + count, finite(x[n - 1]));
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
    const size_t taps = taps_, whole = step / denominator;
    // With a row for every phase, remainders are kept in units of rows, which saves a multiplication.
    const uint64_t unit = Interpolate ? 1 : taps, part = step % denominator * unit, wrap = denominator * unit;
    const double to_phase = double(phases_) / double(denominator);
    const float* const table = table_.data();
    uint64_t remainder = first_remainder * unit;
    const auto next = [&](size_t) LEAKWISE_LAMBDA {
      Vec total;
      if constexpr (Interpolate) {
        const double phase = double(int64_t(remainder)) * to_phase;
        const int64_t row = static_cast<int64_t>(phase);
        const Vec low = products<0>(x, table + row * taps, taps), high = products<0>(x, table + (row + 1) * taps, taps);
        total = fma(high - low, Vec(static_cast<float>(phase - double(row))), low);
      } else {
        total = products<Vectors>(x, table + remainder, taps);
      }
      const bool carry = remainder >= wrap - part;
      remainder = carry ? remainder - (wrap - part) : remainder + part;
      x += whole + carry;
      return total;
    };
    for (size_t i = 0; i < count; i += kLanes) {
      Vec totals[kLanes];
#pragma GCC unroll 2
      for (size_t lane = 0; lane < kLanes; ++lane) totals[lane] = next(lane);
      store_up_to(out + i, sum_each([&](size_t lane) LEAKWISE_LAMBDA { return totals[lane]; }), count - i);
    }
  }

  size_t phases_, taps_;
  Floats table_;  ///< Rows padded with zeros to whole vectors, and one spare row for a phase that rounds up.
  bool copies_;
};

}  // namespace

std::shared_ptr<ResamplePlan> make_resampler(const float* table, size_t phases, size_t taps, uint64_t step,
                                             uint64_t denominator) {
  return std::make_shared<Polyphase>(table, phases, taps, step, denominator);
}

}  // namespace leakwise::LEAKWISE_ISA
