// kLanes complex DFTs at once, one in each lane, which takes no shuffles. Every other transform is built on this.
#pragma once

#include "butterflies.h"

namespace leakwise::LEAKWISE_ISA {

class LaneFft {
 public:
  explicit LaneFft(size_t size);

  /// Whether `size` has no prime factor above 7. Other sizes go to pocketfft.
  static bool is_smooth(size_t size);
  /// Roughly the instructions that a smooth size takes.
  static double cost(size_t size);

  /// out = DFT of the points (re + i * stride, im + i * stride). Swapping re and im on both sides gives the inverse.
  void run(const float* re, const float* im, size_t stride, Complex* out) const;
  void run(const Complex* x, Complex* out) const;
  /// The unscaled inverse DFT of x times one weight for each lane of each point, with re and im swapped in `out`.
  void run_back(const Complex* x, const float* weights, Complex* out) const;

 private:
  struct Awkward;
  /// Point i is read(i * stride).
  template <class Read>
  void transform(Read read, size_t stride, Complex* out) const;

  size_t size_;
  std::vector<size_t> radices_;
  std::vector<uint32_t> starts_;  ///< Where each butterfly of the first pass finds its first point.
  std::vector<float> twiddles_;   ///< (re, im) pairs in the order that the later passes use them.
  std::shared_ptr<const Awkward> awkward_;
};

}  // namespace leakwise::LEAKWISE_ISA
