// Reads chosen bins out of a SignalFft's spectrum.
#pragma once

#include "signal_fft.h"

namespace leakwise::LEAKWISE_ISA {

/// The points of a spectrum that hold a range of bins.
class BinPicker {
 public:
  /// `all_bins` is SignalFft::bins().
  BinPicker(const std::vector<int32_t>& all_bins, Range range);

  /// The bin of each value that `magnitudes` writes, or -1 where it writes 0.
  const std::vector<int32_t>& bins() const { return bins_; }
  void magnitudes(const Complex* spectrum, float* out) const;
  float magnitude_sum(const Complex* spectrum) const;

 private:
  Vec magnitude(const Complex* spectrum, size_t i) const {
    return sqrt(power(spectrum[points_[i]])) * load(&wanted_[i * kLanes]);
  }

  std::vector<uint32_t> points_;
  Floats wanted_;  ///< 1 or 0 for each lane.
  std::vector<int32_t> bins_;
};

std::shared_ptr<WindowPlan> make_windows(std::shared_ptr<const SignalFft> fft, Range band,
                                         std::shared_ptr<FramePlan> frames, std::vector<float> pooling);

}  // namespace leakwise::LEAKWISE_ISA
