#include "ranks.h"

namespace leakwise::LEAKWISE_ISA {
namespace {

/// out[i] = the best of x[i - reach] ... x[i + reach], as far as those exist.
template <class Best>
void running(const float* x, size_t n, size_t reach, float* out, Best best) {
  Scratch<float> edged(padded(n) + 2 * reach);
  std::fill_n(&edged[0], reach, x[0]);
  std::copy_n(x, n, edged + reach);
  std::fill_n(edged + reach + n, padded(n) - n + reach, x[n - 1]);
  for (size_t i = 0; i < n; i += kLanes) {
    Vec found = load(edged + i);
    for (size_t shift = 1; shift <= 2 * reach; ++shift) found = best(found, load(edged + i + shift));
    store_up_to(out + i, found, n - i);
  }
}

}  // namespace

void sort_columns(float* table, size_t rows, size_t width) {
  // Odd-even transposition: it has no branches, and the swaps of one pass do not wait for each other.
  for (size_t pass = 0; pass < rows; ++pass) {
    for (size_t row = pass % 2; row + 1 < rows; row += 2) {
      float* const upper = table + row * width;
      for (size_t i = 0; i < width; i += kLanes) {
        const Vec a = load(upper + i), b = load(upper + width + i);
        store(upper + i, min(a, b));
        store(upper + width + i, max(a, b));
      }
    }
  }
}

void opening(const float* x, size_t n, size_t reach, float* out) {
  running(x, n, reach, out, [](Vec a, Vec b) LEAKWISE_LAMBDA { return min(a, b); });
  running(out, n, reach, out, [](Vec a, Vec b) LEAKWISE_LAMBDA { return max(a, b); });
}

}  // namespace leakwise::LEAKWISE_ISA
