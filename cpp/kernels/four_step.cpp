// A strip is kLanes real columns. Two strips share one complex DFT, as its real and imaginary parts.
#include "four_step.h"

#include <complex>

namespace leakwise::LEAKWISE_ISA {
namespace {

/// The cost of the best way to lay `size` out, and its row length (0 if there is none).
std::pair<double, size_t> best_layout(size_t size) {
  std::pair<double, size_t> best = {INFINITY, 0};
  if (!LaneFft::is_smooth(size)) return best;
  for (size_t divisor = 2; divisor * divisor <= size; ++divisor) {
    if (size % divisor) continue;
    for (size_t columns : {divisor, size / divisor}) {
      if (columns < kLanes) continue;
      const size_t rows = size / columns, groups = vectors_for(rows / 2 + 1), pairs = (vectors_for(columns) + 1) / 2;
      const double between = groups * kLanes * (12 + 4 * kLaneBits);
      const double cost = pairs * (LaneFft::cost(rows, LaneFft::Order::kNatural) + between) +
                          groups * (LaneFft::cost(columns, LaneFft::Order::kAny) + 6 * columns);
      best = std::min(best, {cost, columns});
    }
  }
  return best;
}

}  // namespace

size_t FourStep::columns_for(size_t size) { return best_layout(size).second; }

size_t FourStep::good_size(size_t least) {
  least = std::max(least, 2 * kLanes);
  std::pair<double, size_t> best = {INFINITY, 0};
  for (size_t odd : {1, 3, 5, 7, 9, 15, 25, 35, 45, 75, 125, 225, 375, 625}) {
    size_t size = odd;
    while (size < least) size *= 2;
    best = std::min(best, {best_layout(size).first, size});
  }
  return best.second;
}

FourStep::FourStep(size_t size)
    : columns_(columns_for(size)),
      rows_(size / columns_),
      kept_(rows_ / 2 + 1),
      groups_(vectors_for(kept_)),
      pairs_((vectors_for(columns_) + 1) / 2),
      down_(rows_, columns_, LaneFft::Order::kNatural),
      across_(columns_, 2 * kLanes, LaneFft::Order::kAny),
      twiddles_(points()) {
  for (size_t strip = 0; strip < 2 * pairs_; ++strip) strips_.push_back(std::min(strip * kLanes, columns_ - kLanes));
  // Halved, for parting the two strips. Stepping in double drifts far less than float32 rounds.
  std::vector<std::complex<double>> turns(columns_, 0.5), steps;
  for (size_t i = 0; i < columns_; ++i)
    steps.push_back(std::polar(1.0, -2 * kPi * double(across_.offset(i) / (2 * kLanes)) / double(size)));
  for (size_t at = 0; at < points(); at += columns_) {
    for (size_t i = 0; i < columns_; ++i) {
      float re[kLanes], im[kLanes];
      for (size_t lane = 0; lane < kLanes; ++lane) {
        re[lane] = static_cast<float>(turns[i].real());
        im[lane] = static_cast<float>(turns[i].imag());
        turns[i] *= steps[i];
      }
      twiddles_[at + i] = {load(re), load(im)};
    }
  }
}

std::vector<int32_t> FourStep::bins(bool repeats) const {
  std::vector<int32_t> bins(points() * kLanes, -1);
  for (size_t group = 0; group < groups_; ++group) {
    for (size_t column = 0; column < columns_; ++column) {
      const size_t at = (group * columns_ + across_.place(column)) * kLanes;
      for (size_t row = group * kLanes; row < std::min(kept_, (group + 1) * kLanes); ++row) {
        const size_t k = row + rows_ * column;
        const bool repeat = (row == 0 || 2 * row == rows_) && 2 * k > size();
        if (repeats || !repeat) bins[at + row % kLanes] = static_cast<int32_t>(std::min(k, size() - k));
      }
    }
  }
  return bins;
}

template <class Body>
LEAKWISE_INLINE void FourStep::for_each_pair(size_t group, const Parts& work, Body body) const {
  const size_t first = group * kLanes, used = std::min(kLanes, kept_ - first), rows = rows_, step = pitch();
  Complex *const line = work.line, *const stop = work.pairs + pairs_ * step;
  const auto run = [&](auto lanes) LEAKWISE_LAMBDA {
    const size_t* strip = strips_.data();
    for (Complex* pair = work.pairs; pair < stop; pair += step, strip += 2)
      body(pair + first, pair + (rows - first), line + strip[0], line + strip[1], lanes);
  };
  used == kLanes ? run(std::integral_constant<size_t, kLanes>()) : run(used);
}

void FourStep::transform_columns(const float* x, const Parts& work) const {
  down_.gather(
      [x, strips = strips_.data()](size_t pair, size_t, size_t offset) LEAKWISE_LAMBDA {
        return Complex{load(x + strips[2 * pair] + offset), load(x + strips[2 * pair + 1] + offset)};
      },
      pairs_, pitch(), work.pairs);
  for (size_t pair = 0; pair < pairs_; ++pair) {
    Complex* const bins = work.pairs + pair * pitch();
    down_.join(bins);
    bins[rows_] = bins[0];
  }
}

void FourStep::transform_rows(size_t group, const Parts& work, Complex* spectrum) const {
  // The sums and differences of a bin and its mirror part the two strips.
  for_each_pair(
      group, work,
      [](const Complex* bins, const Complex* mirrors, Complex* left, Complex* right, auto used) LEAKWISE_LAMBDA {
        const auto turn = [&](Complex* to, Vec Complex::* part, auto mix) LEAKWISE_LAMBDA {
          transpose([&](size_t i) LEAKWISE_LAMBDA { return i < used ? mix(bins[i], *(mirrors - i)) : zero(); },
                    [&](size_t j, Vec v) LEAKWISE_LAMBDA { to[j].*part = v; });
        };
        turn(left, &Complex::re, [](Complex a, Complex b) LEAKWISE_LAMBDA { return a.re + b.re; });
        turn(left, &Complex::im, [](Complex a, Complex b) LEAKWISE_LAMBDA { return a.im - b.im; });
        turn(right, &Complex::re, [](Complex a, Complex b) LEAKWISE_LAMBDA { return a.im + b.im; });
        turn(right, &Complex::im, [](Complex a, Complex b) LEAKWISE_LAMBDA { return b.re - a.re; });
      });
  across_.gather([line = work.line, turns = &twiddles_[group * columns_]](size_t, size_t i, size_t offset)
                     LEAKWISE_LAMBDA { return load_point(line, offset) * turns[i]; },
                 kOneSignal, 0, spectrum);
  across_.join(spectrum);
}

// From here to the last store, re and im are swapped, which turns forward DFTs and twiddles into inverse ones.
void FourStep::restore_rows(size_t group, const Complex* spectrum, const float* weights, const float* soon,
                            const Parts& work) const {
  across_.split_weighted(spectrum, weights + group * columns_ * kLanes, work.spare);
  // A point is as large as two vectors of samples, so asking for that much with each covers a whole signal.
  const size_t first = group * columns_;
  const auto write = [line = work.line, turns = &twiddles_[first], soon, first](size_t, size_t i, size_t offset,
                                                                                Complex value) LEAKWISE_LAMBDA {
    for (size_t at = 0; at < 2 * kLanes; at += kLineFloats) prefetch(soon, (first + i) * 2 * kLanes + at);
    store_point(line, offset, value * turns[i]);
  };
  across_.scatter(work.spare, kOneSignal, 0, write);
  for_each_pair(
      group, work,
      [](Complex* bins, Complex* mirrors, const Complex* left, const Complex* right, auto used) LEAKWISE_LAMBDA {
        const auto turn = [&](Complex* to, ptrdiff_t direction, Vec Complex::* part, auto mix) LEAKWISE_LAMBDA {
          transpose([&](size_t j) LEAKWISE_LAMBDA { return mix(left[j], right[j]); },
                    [&](size_t i, Vec v) LEAKWISE_LAMBDA {
                      if (i < used) to[direction * ptrdiff_t(i)].*part = v;
                    });
        };
        turn(mirrors, -1, &Complex::re, [](Complex a, Complex b) LEAKWISE_LAMBDA { return b.im - a.re; });
        turn(mirrors, -1, &Complex::im, [](Complex a, Complex b) LEAKWISE_LAMBDA { return a.im + b.re; });
        turn(bins, 1, &Complex::re, [](Complex a, Complex b) LEAKWISE_LAMBDA { return a.re + b.im; });
        turn(bins, 1, &Complex::im, [](Complex a, Complex b) LEAKWISE_LAMBDA { return a.im - b.re; });
      });
}

void FourStep::restore_columns(const Parts& work, float* out) const {
  for (size_t pair = 0; pair < pairs_; ++pair) down_.split(work.pairs + pair * pitch());
  down_.scatter(work.pairs, pairs_, pitch(),
                [out, strips = strips_.data()](size_t pair, size_t, size_t offset, Complex value) LEAKWISE_LAMBDA {
                  store(out + strips[2 * pair] + offset, value.im);
                  store(out + strips[2 * pair + 1] + offset, value.re);
                });
}

void FourStep::forward(const float* x, Complex* workspace) const {
  const Parts work = parts(workspace);
  transform_columns(x, work);
  for (size_t group = 0; group < groups_; ++group) transform_rows(group, work, work.spectrum + group * columns_);
}

void FourStep::backward(Complex* workspace, const float* weights, float* out) const {
  const Parts work = parts(workspace);
  for (size_t group = 0; group < groups_; ++group)
    restore_rows(group, work.spectrum + group * columns_, weights, out, work);
  restore_columns(work, out);
}

void FourStep::filter(const float* x, const float* weights, bool keep_spectrum, Complex* workspace, float* out,
                      const float* soon) const {
  const Parts work = parts(workspace);
  transform_columns(x, work);
  for (size_t group = 0; group < groups_; ++group) {
    Complex* const spectrum = keep_spectrum ? work.spectrum + group * columns_ : work.spare;
    transform_rows(group, work, spectrum);
    restore_rows(group, spectrum, weights, soon, work);
  }
  restore_columns(work, out);
}

}  // namespace leakwise::LEAKWISE_ISA
