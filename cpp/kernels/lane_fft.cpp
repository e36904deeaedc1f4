// Decimation in time: the first pass gathers its points in digit-reversed order, and the others work in place.
#include "lane_fft.h"

#include <pythonic/numpy/fft/pocketfft.hpp>

namespace leakwise::LEAKWISE_ISA {
namespace {

/// Largest power of two first, since the first pass has no twiddles. Their product is the smooth part of `size`.
std::vector<size_t> radices_of(size_t size) {
  std::vector<size_t> radices;
  size_t twos = 0;
  for (; size % 2 == 0; size /= 2) ++twos;
  while (twos > 0) {
    size_t bits = std::min<size_t>(twos, radices.empty() ? 4 : 3);
    if (twos - bits == 1) --bits;  // 4 x 4 beats 8 x 2.
    radices.push_back(size_t{1} << bits);
    twos -= bits;
  }
  for (size_t radix : {7, 5, 3})
    for (; size % radix == 0; size /= radix) radices.push_back(radix);
  return radices;
}

template <size_t Radix, class Read>
void first_pass(Read read, size_t stride, const uint32_t* starts, size_t size, Complex* out) {
  const size_t count = size / Radix, gap = count * stride;
  for (size_t i = 0; i < count; ++i, out += Radix) {
    const size_t start = starts[i] * stride;
    dft<Radix>([&](size_t j) LEAKWISE_LAMBDA { return read(start + j * gap); },
               [&](size_t k, Complex value) LEAKWISE_LAMBDA { out[k] = value; });
  }
}

/// Joins each Radix neighbouring DFTs of `span` points into one.
template <size_t Radix>
void later_pass(Complex* data, size_t size, size_t span, const float* twiddles) {
  for (Complex* group = data; group < data + size; group += Radix * span) {
    Complex* at = group;
    const auto write = [&](size_t k, Complex value) LEAKWISE_LAMBDA { at[k * span] = value; };
    dft<Radix>([&](size_t j) LEAKWISE_LAMBDA { return at[j * span]; }, write);
    for (const float* turn = twiddles; ++at < group + span; turn += 2 * (Radix - 1)) {
      dft<Radix>(
          [&](size_t j) LEAKWISE_LAMBDA {
            return j == 0 ? at[0] : at[j * span] * Complex{Vec(turn[2 * j - 2]), Vec(turn[2 * j - 1])};
          },
          write);
    }
  }
}

template <size_t... Radices, class Body>
LEAKWISE_INLINE void with_radix(size_t radix, Body body) {
  ((radix == Radices ? body(std::integral_constant<size_t, Radices>()) : void()), ...);
}

}  // namespace

struct LaneFft::Awkward : pocketfft::detail::pocketfft_c<float> {
  using pocketfft_c::pocketfft_c;

  /// pocketfft takes its own complex type, so `out` holds points of that type until the transform is done.
  template <class Read>
  __attribute__((noinline)) void run(Read read, size_t stride, size_t size, Complex* out) const {
    typedef float Lanes __attribute__((vector_size(sizeof(Vec))));
    using Point = pocketfft::detail::cmplx<Lanes>;
    static_assert(sizeof(Point) == sizeof(Complex) && alignof(Point) <= alignof(Complex));
    Point* const points = new (out) Point[size];
    for (size_t i = 0; i < size; ++i) {
      const Complex value = read(i * stride);
      points[i] = Point(value.re.data, value.im.data);
    }
    exec(points, 1.0f, true);
    // The bytes stay where they are, so this compiles to no copying.
#pragma GCC unroll 8
    for (size_t i = 0; i < size; ++i) {
      const Point bin = points[i];
      new (out + i) Complex{Vec(bin.r), Vec(bin.i)};
    }
  }
};

bool LaneFft::is_smooth(size_t size) {
  for (size_t prime : {2, 3, 5, 7})
    while (size % prime == 0) size /= prime;
  return size == 1;
}

double LaneFft::cost(size_t size) {
  double each = 0;
  for (size_t radix : radices_of(size))
    each += (each == 0 ? 4 : 9) + (radix % 2 ? 1.3 * radix : 2.2 * std::log2(radix));
  const size_t bytes = size * sizeof(Complex);
  return 40 + size * each * (bytes > 400'000 ? 2.5 : bytes > 24'000 ? 1.4 : 1);
}

LaneFft::LaneFft(size_t size) : size_(size) {
  if (size == 1 || !is_smooth(size)) {
    awkward_ = std::make_shared<Awkward>(size);
    return;
  }
  radices_ = radices_of(size);
  starts_ = {0};
  for (size_t pass = 1, span = radices_[0]; pass < radices_.size(); span *= radices_[pass++]) {
    const size_t radix = radices_[pass];
    std::vector<uint32_t> starts;
    for (size_t j = 0; j < radix; ++j)
      for (uint32_t start : starts_) starts.push_back(static_cast<uint32_t>(start * radix + j));
    starts_ = std::move(starts);
    for (size_t k = 1; k < span; ++k) {
      for (size_t j = 1; j < radix; ++j) {
        const double angle = -2 * kPi * double(j * k) / double(span * radix);
        twiddles_.push_back(static_cast<float>(std::cos(angle)));
        twiddles_.push_back(static_cast<float>(std::sin(angle)));
      }
    }
  }
}

template <class Read>
void LaneFft::transform(Read read, size_t stride, Complex* out) const {
  if (awkward_) return awkward_->run(read, stride, size_, out);
  with_radix<2, 3, 4, 5, 7, 8, 16>(
      radices_[0], [&](auto radix) { first_pass<decltype(radix)::value>(read, stride, starts_.data(), size_, out); });
  const float* twiddles = twiddles_.data();
  for (size_t pass = 1, span = radices_[0]; pass < radices_.size(); span *= radices_[pass++]) {
    with_radix<3, 4, 5, 7, 8>(radices_[pass],
                              [&](auto radix) { later_pass<decltype(radix)::value>(out, size_, span, twiddles); });
    twiddles += 2 * (span - 1) * (radices_[pass] - 1);
  }
}

void LaneFft::run(const float* re, const float* im, size_t stride, Complex* out) const {
  transform([=](size_t at) LEAKWISE_LAMBDA { return Complex{load(re + at), load(im + at)}; }, stride, out);
}

// These two read x only through load(), whose intrinsics may alias any vector of floats.
void LaneFft::run(const Complex* x, Complex* out) const {
  const float* const re = reinterpret_cast<const float*>(x);
  run(re, re + kLanes, 2 * kLanes, out);
}

void LaneFft::run_back(const Complex* x, const float* weights, Complex* out) const {
  const float* const re = reinterpret_cast<const float*>(x);
  transform([=](size_t at)
                LEAKWISE_LAMBDA { return Complex{load(re + 2 * at + kLanes), load(re + 2 * at)} * load(weights + at); },
            kLanes, out);
}

}  // namespace leakwise::LEAKWISE_ISA
