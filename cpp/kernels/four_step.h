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
  size_t workspace() const { return points() + 2 * columns_ + pairs_ * pitch(); }

  /// The one-sided bin in each lane of each point, or -1 for padding. A few bins lie in two places: unless `repeats`,
  /// the second is -1 too. A value may be its bin's conjugate.
  std::vector<int32_t> bins(bool repeats) const;
  /// What a weight is multiplied by for `backward` to undo `forward`.
  float weight_scale() const { return 2.0f / size(); }

  void forward(const float* x, Complex* work) const;
  /// Transforms the spectrum times `weights`, one for each lane of each point, back.
  void backward(Complex* work, const float* weights, float* out) const;
  /// Both, while each group of rows is in the cache. The spectrum is left only with `keep_spectrum`. `out` may be `x`.
  /// A signal's length of memory at `soon`, which need not exist, is fetched on the way.
  void filter(const float* x, const float* weights, bool keep_spectrum, Complex* work, float* out,
              const float* soon) const;

 private:
  /// The parts of the workspace.
  struct Parts {
    Complex* spectrum;
    Complex *line, *spare;  ///< Each holds a group of rows, a row in each lane.
    Complex* pairs;         ///< The columns' DFTs, by pair of strips.
  };
  Parts parts(Complex* work) const {
    return {work, work + points(), work + points() + columns_, work + points() + 2 * columns_};
  }
  /// Between pairs. Each has room for its bin 0 again at its end, as that bin's mirror.
  size_t pitch() const { return rows_ + 1; }

  void transform_columns(const float* x, const Parts& work) const;
  void transform_rows(size_t group, const Parts& work, Complex* spectrum) const;
  void restore_rows(size_t group, const Complex* spectrum, const float* weights, const float* soon,
                    const Parts& work) const;
  void restore_columns(const Parts& work, float* out) const;
  /// body(pair's bins, its strips' first columns, the lanes that hold a row) for each pair.
  template <class Body>
  void for_each_pair(size_t group, const Parts& work, Body body) const;

  size_t columns_, rows_;
  size_t kept_;    ///< Bins of a column's DFT that are not conjugates of others.
  size_t groups_;  ///< Vectors that those fill.
  size_t pairs_;
  LaneFft down_, across_;
  std::vector<size_t> strips_;     ///< Each one's first column. At a row's end they overlap instead of passing it.
  std::vector<Complex> twiddles_;  ///< By group, then in the order that across_ gathers columns.
};

}  // namespace leakwise::LEAKWISE_ISA
