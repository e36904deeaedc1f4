// kLanes complex DFTs at once, one in each lane, which takes no shuffles. Every other transform is built on this.
//
// `gather` and then `join` are a decimation in time. `split` and then `scatter` take the same steps in the opposite
// order, which is a DFT too: it starts from where `join` leaves its bins, so a filter never puts them in order.
#pragma once

#include "butterflies.h"

namespace leakwise::LEAKWISE_ISA {

/// A count of signals that the compiler knows.
constexpr std::integral_constant<size_t, 1> kOneSignal;

class LaneFft {
 public:
  /// Bins in any order need no twiddles between factors that share no prime.
  enum class Order { kNatural, kAny };

  /// `size` is smooth and above 1. The points of a signal lie `stride` floats apart.
  LaneFft(size_t size, size_t stride, Order order);

  /// Whether `size` has no prime factor above 7.
  static bool is_smooth(size_t size);
  /// Roughly the instructions that a smooth size takes.
  static double cost(size_t size, Order order);

  /// Where `join` leaves bin k.
  size_t place(size_t k) const { return places_[k]; }
  /// The offset of the i-th point that `gather` reads.
  size_t offset(size_t i) const { return offsets_[i]; }

  /// The first pass over each of `signals`, into out + signal * pitch. A point is read(signal, i, offset(i)). Signals
  /// take turns, so those that lie side by side in memory are read in order.
  template <class Read, class Count>
  void gather(Read read, Count signals, size_t pitch, Complex* out) const {
    with_first_radix([&](auto radix) { gather_by<decltype(radix)::value>(read, signals, pitch, out); });
  }
  /// The other passes over one signal.
  void join(Complex* data) const;

  void split(Complex* data) const;
  /// Splits x times one weight for each lane, with re and im swapped, which makes the DFT an inverse one. `out` may be
  /// `x`.
  void split_weighted(const Complex* x, const float* weights, Complex* out) const;
  /// The last pass, which calls write(signal, i, offset(i), value).
  template <class Write, class Count>
  void scatter(const Complex* data, Count signals, size_t pitch, Write write) const {
    with_first_radix([&](auto radix) { scatter_by<decltype(radix)::value>(data, signals, pitch, write); });
  }

  /// Where point t of the signal belongs, for a DFT that needs no second array.
  size_t slot(size_t t) const { return slots_[t]; }
  /// `gather` and `join`, on a signal whose points are in their slots.
  void join_in_place(Complex* data) const;
  /// `split` and `scatter`, which leaves it so again.
  void split_in_place(Complex* data) const;

  /// Joins each `radix` neighbouring DFTs of `span` points into one.
  struct Pass {
    size_t radix, span;
    size_t plain;                 ///< The butterflies that start each group, and have no twiddles.
    std::vector<float> twiddles;  ///< (re, im) pairs for the others.
  };

 private:
  template <class Body>
  void with_first_radix(Body body) const {
    with_constant<2, 3, 4, 5, 7, 8, 16>(first_radix_, body);
  }

  template <size_t Radix, class Read, class Count>
  LEAKWISE_APART void gather_by(Read read, Count signals, size_t pitch, Complex* out) const {
    const uint32_t *const offsets = offsets_.data(), *start = starts_.data();
    for (size_t i = 0, size = size_; i < size; i += Radix) {
      Complex* to = out + *start++;
      for (size_t signal = 0; signal < signals; ++signal, to += pitch) {
        dft<Radix>([&](size_t j) LEAKWISE_LAMBDA { return read(signal, i + j, offsets[i + j]); },
                   [&](size_t k, Complex value) LEAKWISE_LAMBDA { to[k] = value; });
      }
    }
  }

  template <size_t Radix, class Write, class Count>
  LEAKWISE_APART void scatter_by(const Complex* data, Count signals, size_t pitch, Write write) const {
    const uint32_t *const offsets = offsets_.data(), *start = starts_.data();
    for (size_t i = 0, size = size_; i < size; i += Radix) {
      const Complex* from = data + *start++;
      for (size_t signal = 0; signal < signals; ++signal, from += pitch) {
        dft<Radix>([&](size_t j) LEAKWISE_LAMBDA { return load_point(from + j); },
                   [&](size_t k, Complex value) LEAKWISE_LAMBDA { write(signal, i + k, offsets[i + k], value); });
      }
    }
  }

  size_t size_, first_radix_;
  std::vector<uint32_t> offsets_, places_, slots_;
  std::vector<uint32_t> starts_;     ///< Where each butterfly of the first pass puts its bins.
  std::vector<Pass> passes_;         ///< After the first.
  size_t block_, block_passes_ = 0;  ///< The first so many of those stay within blocks that fit the first-level cache.
};

/// A bin of a real signal whose even and odd samples were transformed as one complex signal.
struct PackedBin {
  /// Bin k of `size` samples, which `fft` took as `points`.
  template <class Fft>
  static PackedBin of(size_t k, size_t size, size_t points, const Fft& fft) {
    const auto offset = [&](size_t bin) { return static_cast<uint32_t>(fft.place(bin % points) * 2 * kLanes); };
    const double angle = -2 * kPi * k / size;
    return {offset(k), offset(points - k), static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
  }

  /// Twice its value.
  LEAKWISE_INLINE Complex twice(const Complex* z) const {
    const Complex bin = held(load_point(z, offset)), mirror = held(load_point(z, mirror_offset));
    const Complex odd = {bin.im + mirror.im, mirror.re - bin.re};
    return {fnma(odd.im, Vec(sin), fma(odd.re, Vec(cos), bin.re + mirror.re)),
            fma(odd.re, Vec(sin), fma(odd.im, Vec(cos), bin.im - mirror.im))};
  }

  uint32_t offset, mirror_offset;  ///< In floats, among the transformed points.
  float cos, sin;                  ///< The twiddle that unpacks them.
};

/// The same DFTs at any size. Those that are not smooth go to pocketfft.
class AnyLaneFft {
 public:
  explicit AnyLaneFft(size_t size);

  size_t place(size_t k) const { return smooth_ ? smooth_->place(k) : k; }
  size_t slot(size_t t) const { return smooth_ ? smooth_->slot(t) : t; }
  /// From points in their slots to bins in their places.
  void run(Complex* data) const;

 private:
  struct Awkward;

  size_t size_;
  std::shared_ptr<const LaneFft> smooth_;
  std::shared_ptr<const Awkward> awkward_;
};

}  // namespace leakwise::LEAKWISE_ISA
