// Small forward DFTs that stay in registers, one in each lane.
#pragma once

#include "simd.h"

namespace leakwise::LEAKWISE_ISA {

/// kLanes complex numbers.
struct Complex {
  Vec re, im;
};

LEAKWISE_INLINE Complex held(Complex a) { return {held(a.re), held(a.im)}; }
LEAKWISE_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
LEAKWISE_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
LEAKWISE_INLINE Complex operator*(Complex a, Vec b) { return {a.re * b, a.im * b}; }
LEAKWISE_INLINE Complex operator*(Complex a, Complex b) {
  const Complex x = held(a), y = held(b);
  return {fnma(x.im, y.im, x.re * y.re), fma(x.re, y.im, x.im * y.re)};
}
/// a * b + c
LEAKWISE_INLINE Complex add_scaled(Complex a, Vec b, Complex c) { return {fma(a.re, b, c.re), fma(a.im, b, c.im)}; }
/// c - a * b
LEAKWISE_INLINE Complex subtract_scaled(Complex a, Vec b, Complex c) {
  return {fnma(a.re, b, c.re), fnma(a.im, b, c.im)};
}
LEAKWISE_INLINE Vec power(Complex a) { return fma(a.re, a.re, a.im * a.im); }

/// The point `offset` floats into x. Intrinsics may alias any vector of floats.
LEAKWISE_INLINE Complex load_point(const Complex* x, size_t offset = 0) {
  const float* const re = reinterpret_cast<const float*>(x) + offset;
  return {load(re), load(re + kLanes)};
}
LEAKWISE_INLINE void store_point(Complex* x, size_t offset, Complex value) {
  float* const re = reinterpret_cast<float*>(x) + offset;
  store(re, value.re);
  store(re + kLanes, value.im);
}

/// cos(2 pi k / n), for use at compile time.
constexpr double turn_cos(size_t k, size_t n) {
  const double angle = 2 * kPi * double(k % n) / double(n);
  double total = 1, term = 1;
  for (int i = 2; i < 60; i += 2) total += term *= -angle * angle / (i * (i - 1));
  return total;
}
constexpr double turn_sin(size_t k, size_t n) { return turn_cos(4 * k + 3 * n, 4 * n); }

/// write(k, even - i * scale * odd) and write(mirror, even + i * scale * odd).
template <class Write>
LEAKWISE_INLINE void write_mirrored(Write write, size_t k, size_t mirror, Complex even, Complex odd, Vec scale) {
  const Complex low = held(Complex{fma(odd.im, scale, even.re), fnma(odd.re, scale, even.im)});
  const Complex high = held(Complex{fnma(odd.im, scale, even.re), fma(odd.re, scale, even.im)});
  write(k, low);
  write(mirror, high);
}

/// The DFT of read(First), read(First + Stride), ...; N is a power of two.
template <size_t N, size_t First = 0, size_t Stride = 1, class Read, class Write>
LEAKWISE_INLINE void dft_by_halves(Read read, Write write) {
  if constexpr (N == 1) {
    write(0, read(First));
  } else {
    Complex evens[N / 2], odds[N / 2];
    dft_by_halves<N / 2, First, 2 * Stride>(read, [&](size_t k, Complex bin) LEAKWISE_LAMBDA { evens[k] = held(bin); });
    dft_by_halves<N / 2, First + Stride, 2 * Stride>(
        read, [&](size_t k, Complex bin) LEAKWISE_LAMBDA { odds[k] = held(bin); });
    unroll<N / 2>([&](auto index) LEAKWISE_LAMBDA {
      constexpr size_t k = decltype(index)::value;
      const Complex a = evens[k], b = odds[k];
      if constexpr (k == 0) {
        write(k, a + b);
        write(k + N / 2, a - b);
      } else if constexpr (4 * k == N) {
        write(k, Complex{a.re + b.im, a.im - b.re});
        write(k + N / 2, Complex{a.re - b.im, a.im + b.re});
      } else {
        // With the cosine taken out of the twiddle, the butterfly is six fused operations.
        constexpr float kCos = turn_cos(k, N), kTan = turn_sin(k, N) / turn_cos(k, N);
        const Complex turned = {fma(b.im, Vec(kTan), b.re), fnma(b.re, Vec(kTan), b.im)};
        write(k, add_scaled(turned, Vec(kCos), a));
        write(k + N / 2, subtract_scaled(turned, Vec(kCos), a));
      }
    });
  }
}

/// Five points take four constants and two fused operations fewer than in `dft_odd`.
template <class Read, class Write>
LEAKWISE_INLINE void dft_five(Read read, Write write) {
  constexpr float kHalfGap = (turn_cos(1, 5) - turn_cos(2, 5)) / 2, kSin = turn_sin(1, 5);
  constexpr float kSinRatio = turn_sin(2, 5) / turn_sin(1, 5);
  // Level by level, so that few operations wait in the processor's scheduler.
  const Complex x1 = held(read(1)), x4 = held(read(4)), x2 = held(read(2)), x3 = held(read(3));
  const Complex outer_sum = held(x1 + x4), outer = held(x1 - x4), inner_sum = held(x2 + x3), inner = held(x2 - x3);
  const Complex sum = held(outer_sum + inner_sum), gap = held(outer_sum - inner_sum);
  const Complex odd1 = held(add_scaled(inner, Vec(kSinRatio), outer));
  const Complex odd3 = held(subtract_scaled(outer, Vec(kSinRatio), inner));
  const Complex first = held(read(0));
  const Complex total = held(first + sum), middle = held(subtract_scaled(sum, Vec(0.25f), first));
  write(0, total);
  const Complex even1 = held(add_scaled(gap, Vec(kHalfGap), middle));
  const Complex even3 = held(subtract_scaled(gap, Vec(kHalfGap), middle));
  write_mirrored(write, 1, 4, even1, odd1, kSin);
  write_mirrored(write, 3, 2, even3, odd3, kSin);
}

template <size_t N, class Read, class Write>
LEAKWISE_INLINE void dft_odd(Read read, Write write) {
  constexpr size_t kHalf = N / 2;
  const Complex first = held(read(0));
  Complex sums[kHalf], differences[kHalf], total = first;
  unroll<kHalf>([&](auto j) LEAKWISE_LAMBDA {
    const Complex a = held(read(j + 1)), b = held(read(N - 1 - j));
    sums[j] = held(a + b);
    differences[j] = held(a - b);
    total = total + sums[j];
  });
  write(0, total);
  unroll<kHalf>([&](auto index) LEAKWISE_LAMBDA {
    constexpr size_t k = decltype(index)::value + 1;
    constexpr float kFirstSin = turn_sin(k, N);
    Complex even = first, odd = differences[0];
    unroll<kHalf>([&](auto term) LEAKWISE_LAMBDA {
      constexpr size_t j = decltype(term)::value;
      constexpr float kCos = turn_cos(k * (j + 1), N), kSinRatio = turn_sin(k * (j + 1), N) / turn_sin(k, N);
      even = add_scaled(sums[j], Vec(kCos), even);
      if constexpr (j > 0) odd = add_scaled(differences[j], Vec(kSinRatio), odd);
    });
    write_mirrored(write, k, N - k, even, odd, kFirstSin);
  });
}

/// write(k, bin k) of the DFT of read(0) ... read(N - 1), for N odd or a power of two. All reads come first.
template <size_t N, class Read, class Write>
LEAKWISE_INLINE void dft(Read read, Write write) {
  if constexpr (N % 2 == 0) {
    dft_by_halves<N>(read, write);
  } else if constexpr (N == 5) {
    dft_five(read, write);
  } else {
    dft_odd<N>(read, write);
  }
}

}  // namespace leakwise::LEAKWISE_ISA
