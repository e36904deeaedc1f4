// Built with baseline flags, since it runs before the CPU is known.
#include "dispatch.h"

namespace leakwise {

// clang-format off
namespace avx512 { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace sse2 { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
// clang-format on

std::vector<InstructionSet> usable_instruction_sets() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512vl");
  if (has_avx512) sets.push_back({"avx512", &avx512::kKernels});
  if (has_avx2) sets.push_back({"avx2", &avx2::kKernels});
  sets.push_back({"sse2", &sse2::kKernels});
#else
  sets.push_back({"neon", &neon::kKernels});
#endif
  return sets;
}

}  // namespace leakwise
