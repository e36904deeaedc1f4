// Sets each kernel beside a plain float64 formula, under every instruction set that the CPU runs. It needs no Python,
// so it also runs cross-compiled and under emulation. The argument, if any, names the set that must come out best.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <numeric>
#include <random>
#include <string>

#include "dispatch.h"

using namespace leakwise;

namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;
using Spectrum = std::vector<std::complex<double>>;

int failures = 0;

void expect_close(const char* what, size_t n, const Floats& actual, const Doubles& expected, double tolerance) {
  bool close = actual.size() == expected.size();
  for (size_t i = 0; close && i < actual.size(); ++i)
    close = std::abs(actual[i] - expected[i]) <= tolerance * (1 + std::abs(expected[i]));
  if (close) return;
  std::printf("  %s is wrong at size %zu\n", what, n);
  ++failures;
}

Floats noise(size_t n) {
  static std::mt19937 generator(0);
  Floats x(n);
  for (float& value : x) value = generator() / 2147483648.0f - 1;
  return x;
}

Doubles widen(const Floats& x) { return {x.begin(), x.end()}; }

/// The DFT by its definition, split by the smallest factor so that emulation stays quick.
Spectrum dft(const Spectrum& x) {
  const size_t n = x.size();
  if (n == 1) return x;
  size_t factor = 2;
  while (n % factor) ++factor;
  Spectrum out(n), part(n / factor), turns(n);
  for (size_t k = 0; k < n; ++k) turns[k] = std::polar(1.0, -2 * M_PI * k / n);
  for (size_t j = 0; j < factor; ++j) {
    for (size_t i = 0; i < part.size(); ++i) part[i] = x[j + i * factor];
    const Spectrum bins = dft(part);
    for (size_t k = 0; k < n; ++k) out[k] += bins[k % part.size()] * turns[j * k % n];
  }
  return out;
}

Spectrum dft(const Doubles& x) { return dft(Spectrum(x.begin(), x.end())); }

Doubles filtered(Spectrum bins, const Floats& weights) {
  const size_t n = bins.size();
  for (size_t k = 0; k < n; ++k) bins[k] = std::conj(bins[k]) * double(weights[std::min(k, n - k)]);
  Doubles y;
  for (auto value : dft(bins)) y.push_back(value.real() / n);
  return y;
}

double rms(const double* x, size_t n) { return std::sqrt(std::inner_product(x, x + n, x, 0.0) / n); }

Doubles detrended(Doubles x) {
  const double centre = (x.size() - 1) / 2.0, mean = std::accumulate(x.begin(), x.end(), 0.0) / x.size();
  double moment = 0, spread = 0;
  for (size_t i = 0; i < x.size(); ++i) moment += (i - centre) * x[i], spread += (i - centre) * (i - centre);
  for (size_t i = 0; i < x.size(); ++i) x[i] -= mean + (spread > 0 ? moment / spread * (i - centre) : 0);
  return x;
}

void test_time_domain(const Kernels& kernels, size_t n) {
  Floats x = noise(n), out(n);
  const Doubles exact = widen(x);
  kernels.from_float64(exact.data(), n, out.data());
  expect_close("from_float64", n, out, exact, 0);
  const std::vector<int16_t> pcm(n, -16384);
  kernels.from_int16(pcm.data(), n, out.data());
  expect_close("from_int16", n, out, Doubles(n, -0.5), 0);
  kernels.detrend(x.data(), n, out.data());
  expect_close("detrend", n, out, detrended(exact), 1e-6);
  for (size_t window : {size_t{1}, std::min<size_t>((n + 1) / 2, 300), n}) {
    for (size_t hop : {1, 3, 9, 125}) {
      Doubles expected;
      for (size_t i = 0; i + window <= n; i += hop) expected.push_back(rms(&exact[i], window));
      Floats levels(expected.size());
      kernels.sliding_rms(x.data(), 1, n, window, hop, levels.data());
      expect_close("sliding_rms", n, levels, expected, 1e-6);
    }
  }
  if (n < 8) return;
  std::fill_n(x.begin() + 3, 3, 2.0f);
  x[1] = -2;
  x[n - 1] = n % 2 ? NAN : 0;
  Floats found(kInspectedValues);
  kernels.inspect(x.data(), n, 3 + n % 3, found.data());
  expect_close("inspect", n, found, {double(n % 2), double(n % 3 == 0), -2, 2, 2}, 0);
}

void test_transform(const Kernels& kernels, size_t n) {
  const Floats x = noise(n), weights = noise(n / 2 + 1);
  const Doubles exact = widen(x);
  const Spectrum bins = dft(exact);
  const Doubles y = filtered(bins, weights);
  const auto transform = kernels.transform(n);
  const auto run = [&](const RowPlan& plan) {
    Floats out(plan.outputs);
    plan.run(x.data(), 1, out.data());
    return out;
  };
  expect_close("filter", n, run(*transform->filter(weights.data())), y, 2e-6);

  const auto magnitudes = transform->magnitudes();
  Doubles sizes;
  for (int32_t bin : magnitudes->bins) sizes.push_back(bin < 0 ? 0 : std::abs(bins[bin]));
  expect_close("magnitudes", n, run(*magnitudes), sizes, 1e-6 * std::sqrt(n));

  double mean = 0;
  for (size_t k = 0; k <= n / 2; ++k) mean += 2 * std::abs(bins[k]) / n / (n / 2 + 1);
  expect_close("levels", n, run(*transform->levels(weights.data(), 1, {{0, n / 2 + 1}}, false)),
               {rms(exact.data(), n), rms(y.data(), n), mean}, 1e-6);
}

/// Each frame's power in every bin, then its energy.
std::vector<Doubles> frame_powers(const Doubles& x, const FrameSettings& settings) {
  std::vector<Doubles> frames;
  for (size_t start = 0; start + settings.window.size() <= x.size(); start += settings.hop) {
    Doubles frame(settings.n_fft), powers;
    for (size_t i = 0, at = start; i < settings.window.size(); ++i, ++at)
      frame[i] = (x[at] - (at ? settings.preemphasis * x[at - 1] : 0)) * settings.window[i];
    for (auto bin : dft(frame)) powers.push_back(std::norm(bin));
    powers.resize(settings.bins.second);
    powers.push_back(std::inner_product(frame.begin(), frame.end(), frame.begin(), 0.0));
    frames.push_back(powers);
  }
  return frames;
}

void test_frames(const Kernels& kernels, size_t frame) {
  const size_t bins = frame / 2 + 1, n = 10 * frame + 3;
  FrameSettings settings = {noise(frame), (frame + 1) / 2, frame, 0.97f, true, {0, bins}};
  const auto spectrogram = kernels.spectrogram(settings, Floats(bins, 1.0f));
  settings.squared = false;
  const auto cepstrum = kernels.cepstrum(settings, Floats(bins, 0.5f), {2.0f}, 0.1f, 1.0f);
  const auto cepstra = [&](const Doubles& x) {
    Doubles values;
    for (const Doubles& powers : frame_powers(x, settings)) {
      double total = 0;
      for (size_t k = 0; k < bins; ++k) total += 0.5 * std::sqrt(powers[k]);
      values.insert(values.end(), {2 * std::log(std::max(total, 0.1)), std::log(std::max(powers[bins], 0.1))});
    }
    return values;
  };

  const Floats x = noise(n);
  const size_t frames = cepstrum->frames(n);
  Doubles expected;
  for (const Doubles& powers : frame_powers(widen(x), settings))
    expected.insert(expected.end(), powers.begin(), powers.end() - 1);
  Floats powers(frames * bins), values(frames * 2);
  spectrogram->run(x.data(), 1, n, powers.data());
  expect_close("spectrogram", frame, powers, expected, 2e-5);
  cepstrum->run(x.data(), 1, n, values.data());
  expect_close("cepstrum", frame, values, cepstra(widen(x)), 1e-5);
  Floats levels(frames);
  kernels.log_bands(settings, Floats(bins, 0.5f), 0.1f, 2.0f)->run(x.data(), 1, n, levels.data());
  Doubles first_terms;
  for (size_t t = 0; t < frames; ++t) first_terms.push_back(values[2 * t]);
  expect_close("log_bands", frame, levels, first_terms, 1e-6);

  Floats mask(n / 2 + 1), unit(n), pooled(2);
  std::fill(mask.begin() + 1, mask.begin() + n / 3, 1.0f);
  const auto windows = kernels.transform(n)->windows({1, n / 3}, cepstrum, Floats(frames, 1.0f / frames));
  Floats magnitudes(windows->bins.size());
  windows->run(x.data(), 1, unit.data(), nullptr, magnitudes.data(), pooled.data(), 2);
  Doubles y = filtered(dft(detrended(widen(x))), mask), means(2);
  const double level = rms(y.data(), n);
  for (double& value : y) value /= level;
  const Doubles each = cepstra(y);
  for (size_t i = 0; i < each.size(); ++i) means[i % 2] += each[i] / frames;
  expect_close("unit window", n, unit, y, 1e-5);
  expect_close("pooled cepstrum", n, pooled, means, 1e-5);
}

void test_product(const Kernels& kernels, size_t outputs) {
  const size_t width = 5, rows = 11;
  const Floats matrix = noise(outputs * width), x = noise(rows * width);
  Floats out(rows * outputs);
  kernels.product(matrix, width)->run(x.data(), rows, out.data());
  Doubles expected(out.size());
  for (size_t i = 0; i < expected.size(); ++i)
    for (size_t k = 0; k < width; ++k)
      expected[i] += double{matrix[i % outputs * width + k]} * x[i / outputs * width + k];
  expect_close("product", outputs, out, expected, 1e-6);
}

void test_resampler(const Kernels& kernels, size_t taps, size_t phases, uint64_t step, uint64_t denominator) {
  const int64_t n = 5000, start = -7;
  const uint64_t remainder = denominator / 2;
  Floats table((phases + 1) * taps), x = noise(n), out(n * denominator / step + 20);
  for (size_t i = 0; i < table.size(); ++i) table[i] = std::sin(i % taps + double(i / taps) / phases) / taps;
  x[100] = NAN;
  kernels.resampler(table.data(), phases, taps, step, denominator)
      ->run(x.data(), n, start, remainder, out.data(), out.size());
  x[100] = 0;
  Doubles expected(out.size());
  for (size_t j = 0; j < out.size(); ++j) {
    const uint64_t position = remainder + j * step;
    const size_t row = position % denominator * phases / denominator;
    const double part = double(position % denominator * phases % denominator) / denominator;
    for (size_t t = 0; t < taps; ++t) {
      const double tap = (1 - part) * table[row * taps + t] + part * table[(row + 1) * taps + t];
      expected[j] += tap * x[std::clamp<int64_t>(start + int64_t(position / denominator + t), 0, n - 1)];
    }
  }
  expect_close("resampler", step, out, expected, 1e-6);
}

void test_all(const Kernels& kernels) {
  std::vector<size_t> sizes(67);
  std::iota(sizes.begin(), sizes.end(), 1);

  for (size_t frame : {1, 2, 3, 7, 15, 16, 17, 22, 33, 42, 64, 67, 256, 400, 420}) test_frames(kernels, frame);
  for (size_t outputs : sizes) test_product(kernels, outputs);
  sizes.insert(sizes.end(), {211, 256, 1024, 1680, 2205, 4000, 4096, 10000});
  for (size_t n : sizes) test_time_domain(kernels, n), test_transform(kernels, n);
  test_resampler(kernels, 44, 125, 64, 125);
  test_resampler(kernels, 58, 1, 6, 1);
  test_resampler(kernels, 10, 2000, 2023, 2000);
  test_resampler(kernels, 44, 256, 4096003, 8000000);
  test_resampler(kernels, 200, 50, 441001, 80000);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<InstructionSet> sets = usable_instruction_sets();
  if (argc > 1 && std::string(argv[1]) != sets[0].name) {
    std::printf("The best instruction set here is %s, not %s\n", sets[0].name, argv[1]);
    return 1;
  }
  for (const InstructionSet& set : sets) {
    const int before = failures;
    test_all(*set.kernels);
    std::printf("%s: %s\n", set.name, failures == before ? "passed" : "FAILED");
  }
  return failures > 0;
}
