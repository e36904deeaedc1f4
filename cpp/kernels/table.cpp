#include "entries.h"

namespace leakwise::LEAKWISE_ISA {

// Constant-initialised: no code of this instruction set runs before the CPU is known.
extern constexpr Kernels kKernels = {from_int16,     from_float64,     sliding_rms,   detrend,        inspect,
                                     make_transform, make_spectrogram, make_cepstrum, make_resampler, make_log_bands,
                                     make_product,   find_faults,      steady_noise,  arrange,        make_hiss};

}  // namespace leakwise::LEAKWISE_ISA
