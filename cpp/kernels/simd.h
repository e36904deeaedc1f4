// The vector type of the instruction set being compiled, and the few operations that xsimd lacks or does slowly.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

// GCC 12 warns of the deliberately undefined vectors in its own AVX-512 header (its bug 105593).
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop

#include "kernels.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#define LEAKWISE_INLINE inline __attribute__((always_inline))
// For a hot loop, which then has the registers to itself.
#define LEAKWISE_APART __attribute__((noinline))
#define LEAKWISE_LAMBDA __attribute__((always_inline))

namespace leakwise::LEAKWISE_ISA {

using Arch = LEAKWISE_ARCH;
using Vec = xsimd::batch<float, Arch>;
constexpr size_t kLanes = Vec::size;
constexpr size_t kLineFloats = 16;
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr size_t kRegisters = 32;
#else
constexpr size_t kRegisters = 16;
#endif
constexpr double kPi = 3.14159265358979323846;

/// A table that vectors load without crossing cache lines.
using Floats = std::vector<float, xsimd::aligned_allocator<float, 64>>;

/// Aligned, uninitialised memory for the length of one call.
template <class T>
class Scratch {
 public:
  // Plain new and aligning by hand, because glibc's aligned allocation bypasses its fast caches.
  explicit Scratch(size_t count) : bytes_(new char[count * sizeof(T) + 64]) {
#ifdef __SANITIZE_ADDRESS__
    // Otherwise the spare bytes would hide an overrun by a whole vector.
    ASAN_POISON_MEMORY_REGION(bytes_.get(), count * sizeof(T) + 64);
    ASAN_UNPOISON_MEMORY_REGION(static_cast<T*>(*this), count * sizeof(T));
#endif
  }
  operator T*() const {
    return reinterpret_cast<T*>((reinterpret_cast<uintptr_t>(bytes_.get()) + 63) & ~uintptr_t{63});
  }

 private:
  std::unique_ptr<char[]> bytes_;
};

constexpr size_t vectors_for(size_t n) { return (n + kLanes - 1) / kLanes; }
constexpr size_t padded(size_t n) { return vectors_for(n) * kLanes; }

template <class Body, size_t... I>
LEAKWISE_INLINE void unroll([[maybe_unused]] Body body, std::index_sequence<I...>) {
  (body(std::integral_constant<size_t, I>()), ...);
}

/// body(0) ... body(N - 1) with constant arguments, so that small arrays of vectors stay in registers.
template <size_t N, class Body>
LEAKWISE_INLINE void unroll(Body body) {
  unroll(body, std::make_index_sequence<N>());
}

/// body(value) with a constant argument, for a value among Choices.
template <size_t... Choices, class Body>
LEAKWISE_INLINE void with_constant(size_t value, Body body) {
  ((value == Choices ? body(std::integral_constant<size_t, Choices>()) : void()), ...);
}

LEAKWISE_INLINE Vec zero() { return Vec(0.0f); }
LEAKWISE_INLINE Vec load(const float* p) { return Vec::load_unaligned(p); }
LEAKWISE_INLINE void store(float* p, Vec v) { v.store_unaligned(p); }

/// v, computed by this point and in a register. Left alone, GCC loads a value anew for each use, and puts work off
/// until the registers run out.
LEAKWISE_INLINE Vec held(Vec v) {
  auto lanes = v.data;
#if defined(__aarch64__)
  asm volatile("" : "+w"(lanes));
#else
  asm volatile("" : "+v"(lanes));
#endif
  return lanes;
}

/// Asks for the cache line `offset` floats past p, which may lie outside any array.
LEAKWISE_INLINE void prefetch(const float* p, size_t offset) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(p) + offset * sizeof(float)));
}

/// 0, 1, 2, ...
LEAKWISE_INLINE Vec lane_numbers() {
  static constexpr float kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(kNumbers);
}

LEAKWISE_INLINE Vec::batch_bool_type first_lanes(size_t n) { return lane_numbers() < Vec(static_cast<float>(int(n))); }

/// The first n <= kLanes values, then zeros. Touches no memory past them.
LEAKWISE_INLINE Vec load_first(const float* p, size_t n) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1u << n) - 1), p);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(p, _mm256_castps_si256(first_lanes(n)));
#else
  return Vec(n > 0 ? p[0] : 0.0f, n > 1 ? p[1] : 0.0f, n > 2 ? p[2] : 0.0f, n > 3 ? p[3] : 0.0f);
#endif
}

LEAKWISE_INLINE void store_first(float* p, Vec v, size_t n) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(p, static_cast<__mmask16>((1u << n) - 1), v);
#else
  // AVX2 has a masked store, but AMD's is microcoded.
  float lanes[kLanes];
  store(lanes, v);
  unroll<kLanes>([&](auto i) LEAKWISE_LAMBDA {
    if (i < n) p[i] = lanes[i];
  });
#endif
}

/// As load and store, where only `left` values may remain.
LEAKWISE_INLINE Vec load_up_to(const float* p, size_t left) { return left >= kLanes ? load(p) : load_first(p, left); }
LEAKWISE_INLINE void store_up_to(float* p, Vec v, size_t left) {
  left >= kLanes ? store(p, v) : store_first(p, v, left);
}

/// out[i] = change(x[i]) for i < n. `out` may be `x`.
template <class Change>
LEAKWISE_INLINE void map(const float* x, size_t n, float* out, Change change) {
  size_t i = 0;
  for (; i + kLanes <= n; i += kLanes) store(out + i, change(load(x + i)));
  if (i < n) store_first(out + i, change(load_first(x + i, n - i)), n - i);
}

template <class Pattern, size_t... I>
LEAKWISE_INLINE Vec pick(Vec a, Vec b, std::index_sequence<I...>) {
#if __has_builtin(__builtin_shufflevector)
  return __builtin_shufflevector(a.data, b.data, Pattern::source(I)...);
#else
  typedef int Indices __attribute__((vector_size(sizeof(Vec))));
  return __builtin_shuffle(a.data, b.data, Indices{int(Pattern::source(I))...});
#endif
}

/// Lane i is lane Pattern::source(i) of a and b joined. The compiler finds the instruction.
template <class Pattern>
LEAKWISE_INLINE Vec pick(Vec a, Vec b) {
  return pick<Pattern>(a, b, std::make_index_sequence<kLanes>());
}

/// Within each group of `Group` lanes: the even (or odd) runs of `Run` lanes of a, then those of b.
template <size_t Run, size_t Group, size_t Odd>
struct Unzip {
  static constexpr size_t source(size_t i) {
    const size_t within = i % (Group / 2);
    return (i % Group < Group / 2 ? 0 : kLanes) + i / Group * Group + (within / Run * 2 + Odd) * Run + within % Run;
  }
};

/// Step s of the log2(kLanes) in a transpose or a sum across lanes. Each is one instruction with an immediate.
template <size_t Step, size_t Odd>
LEAKWISE_INLINE Vec unzip(Vec a, Vec b) {
  if constexpr (Step < 2) {
    return pick<Unzip<1, 4, Odd>>(a, b);
  } else {
    return pick<Unzip<4, kLanes, Odd>>(a, b);
  }
}

constexpr size_t kLaneBits = kLanes == 16 ? 4 : kLanes == 8 ? 3 : 2;

/// write(j, column j) of the square matrix whose row i is read(i).
template <class Read, class Write>
LEAKWISE_INLINE void transpose(Read read, Write write) {
  Vec rows[kLanes];
  unroll<kLanes>([&](auto i) LEAKWISE_LAMBDA { rows[i] = read(i); });
  unroll<kLaneBits>([&](auto step) LEAKWISE_LAMBDA {
    constexpr size_t kStep = decltype(step)::value, kGap = size_t{1} << kStep;
    unroll<kLanes / 2>([&](auto pair) LEAKWISE_LAMBDA {
      const size_t i = pair / kGap * 2 * kGap + pair % kGap;
      const Vec a = rows[i], b = rows[i + kGap];
      rows[i] = unzip<kStep, 0>(a, b);
      rows[i + kGap] = unzip<kStep, 1>(a, b);
    });
  });
  unroll<kLanes>([&](auto j) LEAKWISE_LAMBDA { write(j, rows[j]); });
}

/// Lane i is the sum of the lanes of read(i), which is called in order. Every lane is summed in the same order.
template <size_t Steps = kLaneBits, size_t First = 0, class Read>
LEAKWISE_INLINE Vec sum_each(Read read) {
  if constexpr (Steps == 0) {
    return read(First);
  } else {
    const Vec a = sum_each<Steps - 1, First>(read);
    const Vec b = sum_each<Steps - 1, First + (size_t{1} << (Steps - 1))>(read);
    return unzip<Steps - 1, 0>(a, b) + unzip<Steps - 1, 1>(a, b);
  }
}

template <size_t Distance>
struct Swap {
  static constexpr size_t source(size_t i) { return i ^ Distance; }
};

LEAKWISE_INLINE float first_lane(Vec v) { return v.data[0]; }

LEAKWISE_INLINE float sum(Vec v) {
  unroll<kLaneBits>([&](auto step) LEAKWISE_LAMBDA { v += pick<Swap<(kLanes / 2 >> decltype(step)::value)>>(v, v); });
  return first_lane(v);
}

/// Long float32 sums are carried over into a double after this many samples.
constexpr size_t kSumBlock = 256 * kLanes;

/// The squares of x[0] ... x[n - 1], summed into lanes.
LEAKWISE_INLINE Vec lane_squares(const float* x, size_t n) {
  Vec sums[4] = {zero(), zero(), zero(), zero()};
  size_t i = 0;
  for (; i + 4 * kLanes <= n; i += 4 * kLanes) {
    unroll<4>([&](auto j) LEAKWISE_LAMBDA {
      const Vec v = load(x + i + j * kLanes);
      sums[j] = fma(v, v, sums[j]);
    });
  }
  for (; i + kLanes <= n; i += kLanes) sums[0] = fma(load(x + i), load(x + i), sums[0]);
  if (i < n) {
    const Vec v = load_first(x + i, n - i);
    sums[1] = fma(v, v, sums[1]);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

inline double sum_squares(const float* x, size_t n) {
  double total = 0;
  for (size_t i = 0; i < n; i += kSumBlock) total += sum(lane_squares(x + i, std::min(kSumBlock, n - i)));
  return total;
}

inline float rms(const float* x, size_t n) { return static_cast<float>(std::sqrt(sum_squares(x, n) / n)); }

}  // namespace leakwise::LEAKWISE_ISA
