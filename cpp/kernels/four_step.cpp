// Two strips of real columns share one complex DFT, as its real and imaginary parts.
//
// Between the steps, group g lies one group further into the workspace than its spectrum does. Each second step thus
// writes over what the last one read, and the workspace stays close to the size of the signal.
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
      const size_t rows = size / columns, groups = vectors_for(rows / 2 + 1), strips = vectors_for(columns);
      const double between = groups * kLanes * (14 + 2 * kLaneBits);
      const double cost = (strips + 1) / 2 * LaneFft::cost(rows) + strips * between + groups * LaneFft::cost(columns);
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
      strips_(vectors_for(columns_)),
      down_(rows_),
      across_(columns_) {
  // Halved, for parting the two strips. Stepping in double drifts far less than float32 rounds.
  twiddles_.reserve(strips_ * kept_);
  for (size_t strip = 0; strip < strips_; ++strip) {
    std::complex<double> turn[kLanes], step[kLanes];
    for (size_t lane = 0; lane < kLanes; ++lane) {
      turn[lane] = 0.5;
      step[lane] = std::polar(1.0, -2 * kPi * double(strip_start(strip) + lane) / double(size));
    }
    for (size_t k = 0; k < kept_; ++k) {
      float re[kLanes], im[kLanes];
      for (size_t lane = 0; lane < kLanes; ++lane) {
        re[lane] = static_cast<float>(turn[lane].real());
        im[lane] = static_cast<float>(turn[lane].imag());
        turn[lane] *= step[lane];
      }
      twiddles_.push_back({load(re), load(im)});
    }
  }
}

std::vector<int32_t> FourStep::bins(bool repeats) const {
  std::vector<int32_t> bins(points() * kLanes, -1);
  for (size_t group = 0; group < groups_; ++group) {
    for (size_t column = 0; column < columns_; ++column) {
      for (size_t row = group * kLanes; row < std::min(kept_, (group + 1) * kLanes); ++row) {
        const size_t k = row + rows_ * column;
        const bool repeat = (row == 0 || 2 * row == rows_) && 2 * k > size();
        if (repeats || !repeat)
          bins[(group * columns_ + column) * kLanes + row % kLanes] = static_cast<int32_t>(std::min(k, size() - k));
      }
    }
  }
  return bins;
}

void FourStep::forward(const float* x, Complex* work) const {
  const size_t rows = rows_, columns = columns_, kept = kept_;
  Complex* const between = work + columns;
  Complex* const both = between + points();
  for (size_t strip = 0; strip < strips_; strip += 2) {
    const size_t count = std::min<size_t>(2, strips_ - strip), starts[] = {strip_start(strip), strip_start(strip + 1)};
    const Complex* const turns[] = {&twiddles_[strip * kept], &twiddles_[(strip + count - 1) * kept]};
    down_.run(x + starts[0], x + starts[1], columns, both);
    both[rows] = both[0];
    for (size_t first = 0; first < kept; first += kLanes) {
      Complex tiles[2][kLanes];
      const size_t used = std::min(kLanes, kept - first);
      for (size_t i = 0, k = first; i < used; ++i, ++k) {
        const Complex a = both[k], b = both[rows - k];
        tiles[0][i] = Complex{a.re + b.re, a.im - b.im} * turns[0][k];
        tiles[1][i] = Complex{a.im + b.im, b.re - a.re} * turns[1][k];
      }
      for (size_t i = used; i < kLanes; ++i) tiles[0][i] = tiles[1][i] = {zero(), zero()};
      for (size_t half = 0; half < count; ++half) {
        Complex* const to = between + first / kLanes * columns + starts[half];
        for (Vec Complex::* part : {&Complex::re, &Complex::im}) {
          transpose([&](size_t i) LEAKWISE_LAMBDA { return tiles[half][i].*part; },
                    [&](size_t j, Vec v) LEAKWISE_LAMBDA { to[j].*part = v; });
        }
      }
    }
  }
  for (size_t at = 0; at < points(); at += columns) across_.run(between + at, work + at);
}

// From the first step to the last store, re and im are swapped, which turns forward DFTs and twiddles into inverse
// ones.
void FourStep::backward(Complex* work, const float* weights, float* out) const {
  const size_t rows = rows_, columns = columns_, kept = kept_;
  Complex* const between = work + columns;
  Complex* const both = between + points();
  Complex* const samples = both + rows + 1;
  for (size_t at = points(); at > 0;) {
    at -= columns;
    across_.run_back(work + at, weights + at * kLanes, between + at);
  }
  for (size_t strip = 0; strip < strips_; strip += 2) {
    const size_t count = std::min<size_t>(2, strips_ - strip), starts[] = {strip_start(strip), strip_start(strip + 1)};
    const Complex* const turns[] = {&twiddles_[strip * kept], &twiddles_[(strip + count - 1) * kept]};
    for (size_t first = 0; first < kept; first += kLanes) {
      Complex tiles[2][kLanes];
      for (size_t half = 0; half < count; ++half) {
        const Complex* const from = between + first / kLanes * columns + starts[half];
        for (Vec Complex::* part : {&Complex::re, &Complex::im}) {
          transpose([&](size_t j) LEAKWISE_LAMBDA { return from[j].*part; },
                    [&](size_t i, Vec v) LEAKWISE_LAMBDA { tiles[half][i].*part = v; });
        }
      }
      const size_t used = std::min(kLanes, kept - first);
      for (size_t i = 0, k = first; i < used; ++i, ++k) {
        const Complex a = tiles[0][i] * turns[0][k], b = tiles[count - 1][i] * turns[1][k];
        both[rows - k] = {b.im - a.re, a.im + b.re};
        both[k] = {a.re + b.im, a.im - b.re};
      }
    }
    down_.run(both, samples);
    for (size_t row = 0; row < rows; ++row) {
      store(out + row * columns + starts[0], samples[row].im);
      if (count == 2) store(out + row * columns + starts[1], samples[row].re);
    }
  }
}

}  // namespace leakwise::LEAKWISE_ISA
