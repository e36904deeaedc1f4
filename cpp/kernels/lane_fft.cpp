#include "lane_fft.h"

#include <numeric>
#include <pythonic/numpy/fft/pocketfft.hpp>

namespace leakwise::LEAKWISE_ISA {
namespace {

constexpr size_t kCachedBytes = 26'000;  // Of the first-level cache, with room for twiddles.

/// Largest power of two first, since the first pass has no twiddles. Their product is the smooth part of `size`.
std::vector<size_t> radices_of(size_t size) {
  std::vector<size_t> radices;
  size_t twos = 0;
  for (; size % 2 == 0; size /= 2) ++twos;
  while (twos > 0) {
    // Sixteen points spill from 16 registers, which pays only where no other pass of twos follows.
    const bool sixteen = radices.empty() && (kRegisters > 16 || twos == 4);
    size_t bits = std::min<size_t>(twos, sixteen ? 4 : 3);
    if (twos - bits == 1) --bits;  // 4 x 4 beats 8 x 2.
    radices.push_back(size_t{1} << bits);
    twos -= bits;
  }
  for (size_t radix : {7, 5, 3})
    for (; size % radix == 0; size /= radix) radices.push_back(radix);
  return radices;
}

/// The part of the `span` points joined so far that a pass of this radix needs twiddles for.
size_t twiddled_part(size_t span, size_t radix, LaneFft::Order order) {
  if (order == LaneFft::Order::kNatural) return span;
  const size_t prime = radix % 2 ? radix : 2;
  size_t part = 1;
  while (span / part % prime == 0) part *= prime;
  return part;
}

/// data = the pass over read(0), read(1), ... Twiddles come before the butterflies to join, and after them to split.
template <size_t Radix, bool Joins, class Read>
LEAKWISE_APART void run_pass(const LaneFft::Pass& pass, Read read, size_t size, Complex* data) {
  const size_t span = pass.span, plain = pass.plain;
  const float* const twiddles = pass.twiddles.data();
  for (size_t group = 0; group < size; group += Radix * span) {
    size_t at = group;
    for (; at < group + plain; ++at) {
      dft<Radix>([&](size_t j) LEAKWISE_LAMBDA { return read(at + j * span); },
                 [&](size_t k, Complex value) LEAKWISE_LAMBDA { data[at + k * span] = value; });
    }
    for (const float* turn = twiddles; at < group + span; ++at, turn += 2 * (Radix - 1)) {
      const auto turned = [&](bool now, size_t j, Complex value) LEAKWISE_LAMBDA {
        if (now && j > 0) value = value * Complex{Vec(turn[2 * j - 2]), Vec(turn[2 * j - 1])};
        return value;
      };
      dft<Radix>([&](size_t j) LEAKWISE_LAMBDA { return turned(Joins, j, read(at + j * span)); },
                 [&](size_t k, Complex value) LEAKWISE_LAMBDA { data[at + k * span] = turned(!Joins, k, value); });
    }
  }
}

template <bool Joins, class Read>
void run_pass(const LaneFft::Pass& pass, Read read, size_t size, Complex* data) {
  with_constant<3, 4, 5, 7, 8>(pass.radix,
                               [&](auto radix) { run_pass<decltype(radix)::value, Joins>(pass, read, size, data); });
}

template <bool Joins>
void run_in_place(const LaneFft::Pass& pass, size_t size, Complex* data) {
  run_pass<Joins>(pass, [=](size_t at) LEAKWISE_LAMBDA { return load_point(data + at); }, size, data);
}

template <size_t Radix>
LEAKWISE_APART void run_first_pass(size_t size, Complex* data) {
  for (Complex* at = data; at < data + size; at += Radix) {
    dft<Radix>([&](size_t j) LEAKWISE_LAMBDA { return load_point(at + j); },
               [&](size_t k, Complex value) LEAKWISE_LAMBDA { at[k] = value; });
  }
}

}  // namespace

bool LaneFft::is_smooth(size_t size) {
  for (size_t prime : {2, 3, 5, 7})
    while (size % prime == 0) size /= prime;
  return size == 1;
}

double LaneFft::cost(size_t size, Order order) {
  double each = 0;
  size_t span = 1;
  for (size_t radix : radices_of(size)) {
    each += (twiddled_part(span, radix, order) == 1 ? 4 : 9) + (radix % 2 ? 1.3 * radix : 2.2 * std::log2(radix));
    if (2 * radix > kRegisters) each += 4;
    span *= radix;
  }
  const size_t bytes = size * sizeof(Complex);
  return 40 + size * each * (bytes > 400'000 ? 2.5 : bytes > kCachedBytes ? 1.4 : 1);
}

LaneFft::LaneFft(size_t size, size_t stride, Order order) : size_(size), places_(size), slots_(size) {
  std::vector<size_t> points = {0};  // The point of the signal that goes to each slot.
  for (size_t radix : radices_of(size)) {
    const size_t span = points.size(), part = twiddled_part(span, radix, order);
    for (size_t j = 1; j < radix; ++j)
      for (size_t i = 0; i < span; ++i) points.push_back((points[i] + j * size / (part * radix)) % size);
    for (size_t k = 0; k < size; ++k) places_[k] += static_cast<uint32_t>(k / part % radix * span);
    if (span == 1) {
      block_ = first_radix_ = radix;
      continue;
    }
    Pass pass = {radix, span, span / part, {}};
    for (size_t i = pass.plain; i < span; ++i) {
      for (size_t j = 1; j < radix; ++j) {
        const double angle = -2 * kPi * double(j * (i / pass.plain)) / double(part * radix);
        pass.twiddles.push_back(static_cast<float>(std::cos(angle)));
        pass.twiddles.push_back(static_cast<float>(std::sin(angle)));
      }
    }
    passes_.push_back(std::move(pass));
    if (points.size() * sizeof(Complex) <= kCachedBytes) block_ = points.size(), ++block_passes_;
  }
  for (size_t slot = 0; slot < size; ++slot) slots_[points[slot]] = static_cast<uint32_t>(slot);
  // A butterfly's points lie `gap` apart. Taking butterflies by their lowest point reads the signal in order.
  const size_t gap = size / first_radix_;
  starts_.resize(gap);
  for (size_t start = 0; start < size; start += first_radix_)
    starts_[points[start] % gap] = static_cast<uint32_t>(start);
  for (size_t start : starts_)
    for (size_t j = 0; j < first_radix_; ++j) offsets_.push_back(static_cast<uint32_t>(points[start + j] * stride));
}

void LaneFft::join(Complex* data) const {
  for (const Pass& pass : passes_) run_in_place<true>(pass, size_, data);
}

void LaneFft::split(Complex* data) const {
  for (size_t i = passes_.size(); i-- > 0;) run_in_place<false>(passes_[i], size_, data);
}

void LaneFft::join_in_place(Complex* data) const {
  for (Complex* block = data; block < data + size_; block += block_) {
    with_first_radix([&](auto radix) { run_first_pass<decltype(radix)::value>(block_, block); });
    for (size_t i = 0; i < block_passes_; ++i) run_in_place<true>(passes_[i], block_, block);
  }
  for (size_t i = block_passes_; i < passes_.size(); ++i) run_in_place<true>(passes_[i], size_, data);
}

void LaneFft::split_in_place(Complex* data) const {
  for (size_t i = passes_.size(); i-- > block_passes_;) run_in_place<false>(passes_[i], size_, data);
  for (Complex* block = data; block < data + size_; block += block_) {
    for (size_t i = block_passes_; i-- > 0;) run_in_place<false>(passes_[i], block_, block);
    with_first_radix([&](auto radix) { run_first_pass<decltype(radix)::value>(block_, block); });
  }
}

void LaneFft::split_weighted(const Complex* x, const float* weights, Complex* out) const {
  const auto read = [=](size_t at)
                        LEAKWISE_LAMBDA { return Complex{x[at].im, x[at].re} * load(weights + at * kLanes); };
  if (passes_.empty()) {
    for (size_t at = 0; at < size_; ++at) out[at] = read(at);
    return;
  }
  run_pass<false>(passes_.back(), read, size_, out);
  for (size_t i = passes_.size() - 1; i-- > 0;) run_in_place<false>(passes_[i], size_, out);
}

struct AnyLaneFft::Awkward : pocketfft::detail::pocketfft_c<float> {
  using pocketfft_c::pocketfft_c;

  /// pocketfft takes its own complex type, so `data` holds points of that type until the transform is done.
  void run(size_t size, Complex* data) const {
    typedef float Lanes __attribute__((vector_size(sizeof(Vec))));
    using Point = pocketfft::detail::cmplx<Lanes>;
    static_assert(sizeof(Point) == sizeof(Complex) && alignof(Point) <= alignof(Complex));
    // The bytes stay where they are, so neither loop compiles to any copying.
    for (size_t i = 0; i < size; ++i) {
      const Complex value = data[i];
      new (data + i) Point(value.re.data, value.im.data);
    }
    Point* const points = std::launder(reinterpret_cast<Point*>(data));
    exec(points, 1.0f, true);
#pragma GCC unroll 8
    for (size_t i = 0; i < size; ++i) {
      const Point bin = points[i];
      new (data + i) Complex{Vec(bin.r), Vec(bin.i)};
    }
  }
};

AnyLaneFft::AnyLaneFft(size_t size) : size_(size) {
  if (size > 1 && LaneFft::is_smooth(size)) {
    smooth_ = std::make_shared<LaneFft>(size, 2 * kLanes, LaneFft::Order::kAny);
  } else {
    awkward_ = std::make_shared<Awkward>(size);
  }
}

void AnyLaneFft::run(Complex* data) const { awkward_ ? awkward_->run(size_, data) : smooth_->join_in_place(data); }

}  // namespace leakwise::LEAKWISE_ISA
