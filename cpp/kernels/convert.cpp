// The commonest sample types, in one pass. The compiler vectorises these loops.
#include "entries.h"

namespace leakwise::LEAKWISE_ISA {

void from_int16(const int16_t* __restrict x, size_t n, float* __restrict out) {
  for (size_t i = 0; i < n; ++i) out[i] = x[i] * (1.0f / 32768);
}

void from_float64(const double* __restrict x, size_t n, float* __restrict out) {
  for (size_t i = 0; i < n; ++i) out[i] = static_cast<float>(x[i]);
}

}  // namespace leakwise::LEAKWISE_ISA
