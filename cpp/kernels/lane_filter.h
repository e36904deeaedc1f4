// Filters kLanes real signals at once, one in each lane. Their DFTs take no shuffles, so a batch is faster this way
// than through FourStep, for as long as it stays in the cache.
#pragma once

#include "lane_fft.h"

namespace leakwise::LEAKWISE_ISA {

class LaneFilter {
 public:
  /// Whether signals of this size can be filtered here, and gain by it.
  static bool suits(size_t size);

  /// Even and odd samples are transformed as one complex signal, in whose DFT weighting mixes a bin with its mirror.
  struct Mix {
    float own, mirrors_own, other;  ///< What each keeps of itself, and takes from the other.
  };

  explicit LaneFilter(size_t size);

  size_t workspace() const { return size_ / 2; }
  /// Turns one weight for each one-sided bin into the table that `run` takes.
  std::vector<Mix> arrange(const float* weights) const;
  /// Filters kLanes signals that follow each other in x.
  void run(const float* x, const std::vector<Mix>& mixes, Complex* work, float* out) const;

 private:
  struct Pair {
    uint32_t bin, place, mirror_place;
    float cos, sin;
  };

  void weigh(const Mix* mix, Complex* bins) const;

  size_t size_;
  LaneFft fft_;
  std::vector<Pair> pairs_;
};

}  // namespace leakwise::LEAKWISE_ISA
