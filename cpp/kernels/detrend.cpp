// The first sample is taken off before anything is summed, so that a large offset costs no precision.
#include "entries.h"

namespace leakwise::LEAKWISE_ISA {

namespace {

template <bool Sloped>
void remove_fit(const float* x, size_t n, float* out) {
  if (n == 0) return;
  const Vec pivot(x[0]), stride(float{kLanes});
  const double centre = (n - 1) / 2.0;
  double total = 0, moment = 0;
  for (size_t first = 0; first < n; first += kSumBlock) {
    const size_t count = std::min(kSumBlock, n - first);
    const float* const block = x + first;
    const float middle = (count - 1) / 2.0f;
    Vec totals[4] = {zero(), zero(), zero(), zero()}, moments[4] = {zero(), zero(), zero(), zero()};
    Vec time = lane_numbers() - middle;
    const auto add = [&](size_t chain, Vec value, Vec at) LEAKWISE_LAMBDA {
      totals[chain] += value;
      moments[chain] = fma(value, at, moments[chain]);
    };
    size_t i = 0;
    for (; i + 4 * kLanes <= count; i += 4 * kLanes, time += 4 * stride)
      unroll<4>([&](auto j)
                    LEAKWISE_LAMBDA { add(j, load(block + i + j * kLanes) - pivot, time + float(j * kLanes)); });
    for (; i < count; i += kLanes, time += stride)
      add(0, select(first_lanes(count - i), load_up_to(block + i, count - i) - pivot, zero()), time);
    const double block_total = sum((totals[0] + totals[1]) + (totals[2] + totals[3]));
    total += block_total;
    moment +=
        sum((moments[0] + moments[1]) + (moments[2] + moments[3])) + block_total * (first + double{middle} - centre);
  }
  const double slope = Sloped && n > 1 ? moment * 12 / (double(n) * (double(n) * n - 1)) : 0;
  for (size_t first = 0; first < n; first += kSumBlock) {
    const Vec start(static_cast<float>(total / n + slope * (first - centre))), rise(static_cast<float>(slope));
    Vec time = lane_numbers() - stride;
    map(x + first, std::min(kSumBlock, n - first), out + first,
        [&](Vec v) LEAKWISE_LAMBDA { return (v - pivot) - (Sloped ? fma(time += stride, rise, start) : start); });
  }
}

}  // namespace

void detrend(const float* x, size_t n, float* out) { remove_fit<true>(x, n, out); }
void remove_mean(const float* x, size_t n, float* out) { remove_fit<false>(x, n, out); }

}  // namespace leakwise::LEAKWISE_ISA
