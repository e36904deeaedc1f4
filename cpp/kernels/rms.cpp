// Sliding RMS in constant time per sample, without ever subtracting.
//
// For a block of neighbouring windows, each sum is a suffix of the block's first samples, plus what all its windows
// share, plus a prefix of the samples that follow. Long hops first reduce each hop to one sum, and slide over those.
#include "entries.h"

namespace leakwise::LEAKWISE_ISA {
namespace {

template <int Distance>
struct Shift {  // Lanes shifted in come from the second vector.
  static constexpr size_t source(size_t i) {
    const int from = int(i) - Distance;
    return from < 0 ? from + 2 * kLanes : from;
  }
};

template <size_t Lane>
struct Spread {
  static constexpr size_t source(size_t) { return Lane; }
};

/// Running sums from the first lane up (Direction 1) or from the last lane down (-1).
template <int Direction>
LEAKWISE_INLINE Vec running_sums(Vec v) {
  unroll<kLaneBits>([&](auto step)
                        LEAKWISE_LAMBDA { v += pick<Shift<Direction * (1 << decltype(step)::value)>>(v, zero()); });
  return v;
}

/// Carries a sum from vector to vector. Two levels keep the rounding small over a window of millions.
template <int Direction>
class Scan {
 public:
  explicit Scan(double start) : far_(start), base_(static_cast<float>(start)) {}

  LEAKWISE_INLINE Vec next(Vec v) {
    const Vec sums = running_sums<Direction>(v), result = sums + (near_ + base_);
    near_ += pick<Spread<(Direction > 0 ? kLanes - 1 : 0)>>(sums, sums);
    if (++steps_ % 64 == 0) {
      base_ = Vec(static_cast<float>(far_ += first_lane(near_)));
      near_ = zero();
    }
    return result;
  }

 private:
  double far_;
  Vec base_, near_ = zero();
  size_t steps_ = 0;
};

/// out[i] = finish(i, sum of x[i : i + window], values left) for i < count, with x squared first if Square.
template <bool Square, class Finish>
void sliding_sums(const float* x, size_t count, size_t window, float* out, Finish finish) {
  const auto term = [](Vec v) LEAKWISE_LAMBDA { return Square ? v * v : v; };
  if (window <= 16) {
    const auto add_up = [&](size_t i, size_t left) LEAKWISE_LAMBDA {
      Vec total = zero();
      for (size_t j = 0; j < window; ++j) total += term(load_up_to(x + i + j, left));
      store_up_to(out + i, finish(i, total, left), left);
    };
    size_t i = 0;
    for (; i + kLanes <= count; i += kLanes) add_up(i, kLanes);
    if (i < count) add_up(i, count - i);
    return;
  }
  const size_t longest = (window - 1) / kLanes * kLanes;
  for (size_t first = 0; first < count; first += longest) {
    const size_t left = count - first, block = std::min(longest, padded(left));
    const float* const from = x + first;
    float* const to = out + first;
    double shared = 0;
    for (size_t i = block; i < window - 1;) {
      Vec total = zero();
      for (const size_t stop = std::min(window - 1, i + 64 * kLanes); i < stop; i += kLanes)
        total += term(load_up_to(from + i, stop - i));
      shared += sum(total);
    }
    const auto scan = [&](auto left_at) LEAKWISE_LAMBDA {
      Scan<-1> suffixes(shared);
      for (size_t i = block; i > 0;) {
        i -= kLanes;
        store_up_to(to + i, suffixes.next(term(load(from + i))), left_at(i));
      }
      Scan<1> prefixes(0);
      for (size_t i = 0; i < block; i += kLanes) {
        const Vec prefix = prefixes.next(term(load_up_to(from + window - 1 + i, left_at(i))));
        store_up_to(to + i, finish(first + i, load_up_to(to + i, left_at(i)) + prefix, left_at(i)), left_at(i));
      }
    };
    if (left >= block) {
      scan([](size_t) { return kLanes; });
    } else {
      scan([left](size_t i) { return left - i; });
    }
  }
}

/// out[i] = the sum of squares of x[i * hop : i * hop + length], for i < count.
void block_squares(const float* x, size_t count, size_t hop, size_t length, float* out) {
  if (length > kSumBlock) {
    for (size_t i = 0; i < count; ++i) out[i] = static_cast<float>(sum_squares(x + i * hop, length));
    return;
  }
  for (size_t first = 0; first < count; first += kLanes) {
    const size_t used = std::min(kLanes, count - first);
    Vec sums[kLanes];
    for (size_t i = 0; i < used; ++i) sums[i] = lane_squares(x + (first + i) * hop, length);
    for (size_t i = used; i < kLanes; ++i) sums[i] = zero();
    store_up_to(out + first, sum_each([&](size_t i) LEAKWISE_LAMBDA { return sums[i]; }), used);
  }
}

}  // namespace

void sliding_rms(const float* x, size_t rows, size_t n, size_t window, size_t hop, float* out) {
  if (n < window) return;
  const size_t frames = 1 + (n - window) / hop, whole = window / hop, rest = window % hop;
  const Vec scale(1.0f / window);
  const auto root = [scale](Vec total) LEAKWISE_LAMBDA { return sqrt(total * scale); };
  const auto finish = [root](size_t, Vec total, size_t) LEAKWISE_LAMBDA { return root(total); };
  if (hop == 1) {
    for (size_t r = 0; r < rows; ++r) sliding_sums<true>(x + r * n, frames, window, out + r * frames, finish);
    return;
  }
  // Pieces stay in the cache, yet are long enough that their overlap costs little.
  const size_t piece = std::min(frames, std::max({16384 / hop, 4 * kLanes, 8 * whole}));
  const bool dense = hop < 8;
  const Scratch<float> sums(dense ? piece * hop : piece + whole), rests(piece);
  for (size_t r = 0; r < rows; ++r) {
    for (size_t first = 0; first < frames; first += piece) {
      const size_t count = std::min(piece, frames - first);
      const float* const from = x + r * n + first * hop;
      float* const to = out + r * frames + first;
      if (dense) {
        sliding_sums<true>(from, (count - 1) * hop + 1, window, sums, [](size_t, Vec total, size_t) { return total; });
        for (size_t i = 0; i < count; ++i) to[i] = sums[i * hop];
        map(to, count, to, root);
      } else if (window < 2 * hop) {
        block_squares(from, count, hop, window, to);
        map(to, count, to, root);
      } else {
        block_squares(from, count + whole - 1, hop, hop, sums);
        if (rest) block_squares(from + whole * hop, count, hop, rest, rests);
        sliding_sums<false>(sums, count, whole, to, [&](size_t i, Vec total, size_t left) LEAKWISE_LAMBDA {
          return root(rest ? total + load_up_to(rests + i, left) : total);
        });
      }
    }
  }
}

}  // namespace leakwise::LEAKWISE_ISA
