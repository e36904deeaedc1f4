// The DFT of one real signal, vectorised within the signal, so that a single row is as fast as a batch.
//
// The signal is read as a matrix. Its columns are transformed with columns in the lanes, then its rows with rows in
// the lanes. Bins are left in the order that this gives: users of the spectrum rearrange their tables instead.
#pragma once

#include "lane_fft.h"

namespace leakwise::LEAKWISE_ISA {

class FourStep {
 public:
  /// The best row length for `size`, or 0 if it has none.
  static size_t columns_for(size_t size);
  /// The cheapest size that is at least `least`.
  static size_t good_size(size_t least);

  explicit FourStep(size_t size);

  size_t size() const { return rows_ * columns_; }
  /// The spectrum is this many Complex, at the start of the workspace.
  size_t points() const { return groups_ * columns_; }
  size_t workspace() const { return points() + columns_ + 2 * rows_ + 1; }

  /// The one-sided bin in each lane of each point, or -1 for padding. A few bins lie in two places: unless `repeats`,
  /// the second is -1 too. A value may be its bin's conjugate.
  std::vector<int32_t> bins(bool repeats) const;
  /// What a weight is multiplied by for `backward` to undo `forward`.
  float weight_scale() const { return 2.0f / size(); }

  void forward(const float* x, Complex* work) const;
  /// Transforms the spectrum times `weights`, one for each lane of each point, back. Overwrites the spectrum.
  void backward(Complex* work, const float* weights, float* out) const;

 private:
  /// Strips are kLanes columns wide. The last overlaps its neighbour instead of passing the row's end.
  size_t strip_start(size_t strip) const { return std::min(strip * kLanes, columns_ - kLanes); }

  size_t columns_, rows_;
  size_t kept_;    ///< Bins of a column's DFT that are not conjugates of others.
  size_t groups_;  ///< Vectors that those fill.
  size_t strips_;
  LaneFft down_, across_;
  std::vector<Complex> twiddles_;  ///< By strip, then by kept bin.
};

}  // namespace leakwise::LEAKWISE_ISA
