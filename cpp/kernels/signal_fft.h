// The spectrum and the filtering of real signals of any length.
#pragma once

#include "four_step.h"

namespace leakwise::LEAKWISE_ISA {

/// Lengths that FourStep cannot take become convolutions at a longer length that it can.
class SignalFft {
 public:
  explicit SignalFft(size_t size);

  size_t size() const { return size_; }
  size_t workspace() const;
  /// The bin in each lane of each point of the spectrum, or -1. Each one-sided bin appears once.
  std::vector<int32_t> bins() const;
  /// Turns one weight for each one-sided bin into the table that `filter` takes.
  Floats arrange(const float* weights) const;

  /// Leaves the spectrum at the start of `work`.
  void spectrum(const float* x, Complex* work) const;
  /// With `keep_spectrum`, also leaves what `spectrum` does. `out` may be `x`. `soon` is as in FourStep.
  void filter(const float* x, const Floats& weights, bool keep_spectrum, Complex* work, float* out,
              const float* soon) const;

 private:
  bool direct() const { return fft_.size() == size_; }
  /// The weights that convolve with kernel[|i|], for |i| < size.
  Floats even_kernel_weights(const float* kernel) const;

  size_t size_;
  FourStep fft_;
  std::vector<int32_t> weight_bins_;
  Floats chirp_re_, chirp_im_, response_re_, response_im_, ones_;  ///< For Bluestein's algorithm.
};

}  // namespace leakwise::LEAKWISE_ISA
