// The spectra and the filtering of kLanes real signals at once, one in each lane. Their DFTs take no shuffles, so a
// batch is faster this way than through SignalFft, for as long as it stays in the cache.
//
// The steps work in place, in this order: read, centre, forward, backward, write.
#pragma once

#include "lane_fft.h"

namespace leakwise::LEAKWISE_ISA {

class LaneSignals {
 public:
  /// Whether signals of this size can be taken, and gain by it.
  static bool suits(size_t size);

  /// Even and odd samples are transformed as one complex signal, in whose DFT weighting mixes a bin with its mirror.
  struct Mix {
    uint32_t offset, mirror_offset;
    float own, mirrors_own, other;  ///< What each keeps of itself, and takes from the other.
  };

  explicit LaneSignals(size_t size);

  size_t workspace() const { return size_ / 2; }
  /// Turns one weight for each one-sided bin into the table that `backward` takes.
  std::vector<Mix> arrange(const float* weights) const;

  /// Takes 1 to kLanes signals that follow each other in x. The last fills any lanes that are left.
  void read(const float* x, size_t count, Complex* work) const;
  /// Takes each one's mean off.
  void centre(Complex* work) const;
  void forward(Complex* work) const { fft_.join_in_place(work); }
  /// Weights the spectra and transforms them back.
  void backward(const std::vector<Mix>& mixes, Complex* work) const;
  void write(const Complex* work, float* out) const;

  /// Of these samples, after `read` or, if `is_back`, after `backward`.
  Vec rms(const Complex* work, Range samples, bool is_back) const;
  /// Of these bins, after `forward`.
  Vec magnitude_sum(const Complex* work, Range bins) const;

 private:
  /// Calls body(first sample, its points) for each kLanes samples. The last overlap instead of passing the end.
  template <class Point, class Body>
  void for_each_square(Point* work, Body body) const;

  size_t size_;
  LaneFft fft_;
  std::vector<PackedBin> bins_;  ///< All the one-sided ones.
  std::vector<uint32_t> pairs_;  ///< The lower half of those, in the order in which they lie.
};

}  // namespace leakwise::LEAKWISE_ISA
