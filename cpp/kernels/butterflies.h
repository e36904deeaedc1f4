// Small forward DFTs that stay in registers, one in each lane.
#pragma once

#include "simd.h"

namespace leakwise::LEAKWISE_ISA {

/// kLanes complex numbers.
struct Complex {
  Vec re, im;
};

LEAKWISE_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
LEAKWISE_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
LEAKWISE_INLINE Complex operator*(Complex a, Vec b) { return {a.re * b, a.im * b}; }
LEAKWISE_INLINE Complex operator*(Complex a, Complex b) {
  return {fnma(a.im, b.im, a.re * b.re), fma(a.re, b.im, a.im * b.re)};
}
/// a * b + c
LEAKWISE_INLINE Complex add_scaled(Complex a, Vec b, Complex c) { return {fma(a.re, b, c.re), fma(a.im, b, c.im)}; }
LEAKWISE_INLINE Vec power(Complex a) { return fma(a.re, a.re, a.im * a.im); }

/// cos(2 pi k / n), for use at compile time.
constexpr double turn_cos(size_t k, size_t n) {
  const double angle = 2 * kPi * double(k % n) / double(n);
  double total = 1, term = 1;
  for (int i = 2; i < 60; i += 2) total += term *= -angle * angle / (i * (i - 1));
  return total;
}
constexpr double turn_sin(size_t k, size_t n) { return turn_cos(4 * k + 3 * n, 4 * n); }

/// out = DFT of read(First), read(First + Stride), ...; N is a power of two.
template <size_t N, size_t First = 0, size_t Stride = 1, class Read>
LEAKWISE_INLINE void dft_by_halves(Read read, Complex* out) {
  if constexpr (N == 1) {
    out[0] = read(First);
  } else {
    dft_by_halves<N / 2, First, 2 * Stride>(read, out);
    dft_by_halves<N / 2, First + Stride, 2 * Stride>(read, out + N / 2);
    unroll<N / 2>([&](auto index) LEAKWISE_LAMBDA {
      constexpr size_t k = decltype(index)::value;
      const Complex a = out[k], b = out[k + N / 2];
      if constexpr (k == 0) {
        out[k] = a + b;
        out[k + N / 2] = a - b;
      } else if constexpr (4 * k == N) {
        out[k] = {a.re + b.im, a.im - b.re};
        out[k + N / 2] = {a.re - b.im, a.im + b.re};
      } else {
        // With the cosine taken out of the twiddle, the butterfly is six fused operations.
        constexpr float kCos = turn_cos(k, N), kTan = turn_sin(k, N) / turn_cos(k, N);
        const Complex turned = {fma(b.im, Vec(kTan), b.re), fnma(b.re, Vec(kTan), b.im)};
        out[k] = add_scaled(turned, Vec(kCos), a);
        out[k + N / 2] = {fnma(turned.re, Vec(kCos), a.re), fnma(turned.im, Vec(kCos), a.im)};
      }
    });
  }
}

/// write(k, bin k) of the DFT of read(0) ... read(N - 1), for N odd or a power of two. All reads come first.
template <size_t N, class Read, class Write>
LEAKWISE_INLINE void dft(Read read, Write write) {
  if constexpr (N % 2 == 0 || N == 1) {
    Complex out[N];
    dft_by_halves<N>(read, out);
    unroll<N>([&](auto k) LEAKWISE_LAMBDA { write(k, out[k]); });
  } else {
    constexpr size_t kHalf = N / 2;
    const Complex first = read(0);
    Complex sums[kHalf], differences[kHalf], total = first;
    unroll<kHalf>([&](auto j) LEAKWISE_LAMBDA {
      const Complex a = read(j + 1), b = read(N - 1 - j);
      sums[j] = a + b;
      differences[j] = a - b;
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
      write(k, Complex{fma(odd.im, Vec(kFirstSin), even.re), fnma(odd.re, Vec(kFirstSin), even.im)});
      write(N - k, Complex{fnma(odd.im, Vec(kFirstSin), even.re), fma(odd.re, Vec(kFirstSin), even.im)});
    });
  }
}

}  // namespace leakwise::LEAKWISE_ISA
