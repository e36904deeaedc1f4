#include "lane_signals.h"

namespace leakwise::LEAKWISE_ISA {

// The processor is slow to foresee so many rows at once, so each is asked for this many samples early.
constexpr size_t kSamplesAhead = 96;

bool LaneSignals::suits(size_t size) {
  // Of the second-level cache, which holds 1 MB or more in nearly every processor with AVX-512.
  constexpr size_t kMostBytes = kLanes < 16 ? 400'000 : 700'000;
  return size % 2 == 0 && size >= kLanes && size * sizeof(Vec) <= kMostBytes && LaneFft::is_smooth(size);
}

LaneSignals::LaneSignals(size_t size) : size_(size), fft_(size / 2, 2 * kLanes, LaneFft::Order::kAny) {
  for (uint32_t k = 0; k <= size / 2; ++k) {
    bins_.push_back(PackedBin::of(k, size, size / 2, fft_));
    if (4 * k <= size) pairs_.push_back(k);
  }
  std::sort(pairs_.begin(), pairs_.end(), [&](size_t a, size_t b) { return bins_[a].offset < bins_[b].offset; });
}

std::vector<LaneSignals::Mix> LaneSignals::arrange(const float* weights) const {
  std::vector<Mix> mixes(pairs_.size());
  const float scale = 1.0f / size_;
  std::transform(pairs_.begin(), pairs_.end(), mixes.begin(), [&](size_t k) {
    const PackedBin& bin = bins_[k];
    const float own = weights[k] * scale, mirrors = weights[size_ / 2 - k] * scale;
    const float sum = own + mirrors, gap = own - mirrors;
    return Mix{bin.offset, bin.mirror_offset, sum + gap * bin.sin, sum - gap * bin.sin, gap * bin.cos};
  });
  return mixes;
}

template <class Point, class Body>
LEAKWISE_INLINE void LaneSignals::for_each_square(Point* work, Body body) const {
  for (size_t next = 0, n = size_; next < n; next += kLanes) {
    const size_t first = std::min(next, n - kLanes);
    Point* points[kLanes / 2];
    unroll<kLanes / 2>([&](auto j) LEAKWISE_LAMBDA { points[j] = work + fft_.slot(first / 2 + j); });
    body(first, points);
  }
}

void LaneSignals::read(const float* x, size_t count, Complex* work) const {
  const float* rows[kLanes];
  unroll<kLanes>([&](size_t lane) LEAKWISE_LAMBDA { rows[lane] = x + std::min(lane, count - 1) * size_; });
  for_each_square(work, [&](size_t first, Complex* const* points) LEAKWISE_LAMBDA {
    unroll<kLanes>([&](size_t lane) LEAKWISE_LAMBDA { prefetch(rows[lane], first + kSamplesAhead); });
    transpose([&](size_t lane) LEAKWISE_LAMBDA { return held(load(rows[lane] + first)); },
              [&](size_t j, Vec v) LEAKWISE_LAMBDA { (j % 2 ? points[j / 2]->im : points[j / 2]->re) = v; });
  });
}

// The first sample is taken off before anything is summed, so that a large offset costs no precision.
void LaneSignals::centre(Complex* work) const {
  const Complex pivot = {work->re, work->re};
  Complex sums[2] = {{zero(), zero()}, {zero(), zero()}};
  const size_t points = size_ / 2;
  for (size_t t = 0; t + 1 < points; t += 2)
    unroll<2>([&](auto j) LEAKWISE_LAMBDA { sums[j] = sums[j] + (work[t + j] - pivot); });
  if (points % 2) sums[0] = sums[0] + (work[points - 1] - pivot);
  const Complex total = sums[0] + sums[1];
  const Vec mean = (total.re + total.im) / Vec(static_cast<float>(size_));
  for (size_t t = 0; t < points; ++t) work[t] = (work[t] - pivot) - Complex{mean, mean};
}

// From here on, re and im are swapped, which makes the DFT an inverse one.
void LaneSignals::backward(const std::vector<Mix>& mixes, Complex* work) const {
  for (const Mix& mix : mixes) {
    const Complex bin = held(load_point(work, mix.offset)), mirror = held(load_point(work, mix.mirror_offset));
    const Vec own(mix.own), mirrors_own(mix.mirrors_own), other(mix.other);
    const size_t offset = mix.offset;
    store_point(work, mix.mirror_offset, add_scaled(bin, other, Complex{mirror.im, mirror.re} * mirrors_own));
    store_point(work, offset, add_scaled(mirror, other, Complex{bin.im, bin.re} * own));
  }
  fft_.split_in_place(work);
}

void LaneSignals::write(const Complex* work, float* out) const {
  for_each_square(work, [=, n = size_](size_t first, const Complex* const* points) LEAKWISE_LAMBDA {
    unroll<kLanes>([&](size_t lane) LEAKWISE_LAMBDA { prefetch(out + lane * n, first + kSamplesAhead); });
    transpose([&](size_t j) LEAKWISE_LAMBDA { return held(j % 2 ? points[j / 2]->re : points[j / 2]->im); },
              [&](size_t lane, Vec v) LEAKWISE_LAMBDA { store(out + lane * n + first, v); });
  });
}

Vec LaneSignals::rms(const Complex* work, Range samples, bool is_back) const {
  const auto square = [&](size_t i) {
    const Complex& point = work[fft_.slot(i / 2)];
    const Vec sample = i % 2 != is_back ? point.im : point.re;
    return sample * sample;
  };
  const auto [first, stop] = samples;
  Vec sums = first % 2 ? square(first) : zero();
  if (stop % 2) sums += square(stop - 1);
  for (size_t t = (first + 1) / 2; t < stop / 2; ++t) sums += power(work[fft_.slot(t)]);
  return sqrt(sums / Vec(static_cast<float>(stop - first)));
}

Vec LaneSignals::magnitude_sum(const Complex* work, Range bins) const {
  Vec sums = zero();
  for (size_t k = bins.first; k < bins.second; ++k) sums += sqrt(power(bins_[k].twice(work)));
  return sums * Vec(0.5f);
}

}  // namespace leakwise::LEAKWISE_ISA
