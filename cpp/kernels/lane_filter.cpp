#include "lane_filter.h"

namespace leakwise::LEAKWISE_ISA {

bool LaneFilter::suits(size_t size) {
  constexpr size_t kMostBytes = 400'000;  // Of the second-level cache.
  return size % 2 == 0 && size >= kLanes && size * sizeof(Vec) <= kMostBytes && LaneFft::is_smooth(size);
}

LaneFilter::LaneFilter(size_t size) : size_(size), fft_(size / 2, 2 * kLanes, LaneFft::Order::kAny) {
  const size_t points = size / 2;
  const auto place = [&](size_t k) { return static_cast<uint32_t>(fft_.place(k % points)); };
  for (uint32_t k = 0; 2 * k <= points; ++k) {
    const double angle = 2 * kPi * k / size;
    pairs_.push_back({k, place(k), place(points - k), float(std::cos(angle)), float(std::sin(angle))});
  }
  std::sort(pairs_.begin(), pairs_.end(), [](const Pair& a, const Pair& b) { return a.place < b.place; });
}

std::vector<LaneFilter::Mix> LaneFilter::arrange(const float* weights) const {
  std::vector<Mix> mixes(pairs_.size());
  const float scale = 1.0f / size_;
  std::transform(pairs_.begin(), pairs_.end(), mixes.begin(), [&](const Pair& pair) {
    const float own = weights[pair.bin] * scale, mirrors = weights[size_ / 2 - pair.bin] * scale;
    const float sum = own + mirrors, gap = own - mirrors;
    return Mix{sum - gap * pair.sin, sum + gap * pair.sin, gap * pair.cos};
  });
  return mixes;
}

// It also swaps re and im, which makes the next DFT an inverse one.
void LaneFilter::weigh(const Mix* mix, Complex* bins) const {
  for (const Pair& pair : pairs_) {
    const Complex bin = held(bins[pair.place]), mirror = held(bins[pair.mirror_place]);
    const Vec own(mix->own), mirrors_own(mix->mirrors_own), other(mix->other);
    bins[pair.mirror_place] = add_scaled(bin, other, Complex{mirror.im, mirror.re} * mirrors_own);
    bins[pair.place] = add_scaled(mirror, other, Complex{bin.im, bin.re} * own);
    ++mix;
  }
}

void LaneFilter::run(const float* x, const std::vector<Mix>& mixes, Complex* work, float* out) const {
  const size_t n = size_;
  // The last square overlaps the one before it instead of passing the end.
  const auto for_each_square = [&](auto body) LEAKWISE_LAMBDA {
    for (size_t next = 0; next < n; next += kLanes) {
      const size_t first = std::min(next, n - kLanes);
      Complex* points[kLanes / 2];
      unroll<kLanes / 2>([&](auto j) LEAKWISE_LAMBDA { points[j] = work + fft_.slot(first / 2 + j); });
      body(first, points);
    }
  };
  for_each_square([&](size_t first, Complex* const* points) LEAKWISE_LAMBDA {
    transpose([&](size_t lane) LEAKWISE_LAMBDA { return held(load(x + lane * n + first)); },
              [&](size_t j, Vec v) LEAKWISE_LAMBDA { (j % 2 ? points[j / 2]->im : points[j / 2]->re) = v; });
  });
  fft_.join_in_place(work);
  weigh(mixes.data(), work);
  fft_.split_in_place(work);
  for_each_square([&](size_t first, Complex* const* points) LEAKWISE_LAMBDA {
    transpose([&](size_t j) LEAKWISE_LAMBDA { return held(j % 2 ? points[j / 2]->re : points[j / 2]->im); },
              [&](size_t lane, Vec v) LEAKWISE_LAMBDA { store(out + lane * n + first, v); });
  });
}

}  // namespace leakwise::LEAKWISE_ISA
