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
  // The widest vectors take 16 rows at once, and leave one over.
  constexpr size_t kRows = 17;
  Floats batch, filtered_batch(kRows * n);
  Doubles expected_batch;
  for (size_t row = 0; row < kRows; ++row) {
    const float gain = (row + 1.0f) / kRows;
    for (size_t i = 0; i < n; ++i) batch.push_back(gain * x[i]), expected_batch.push_back(gain * y[i]);
  }
  transform->filter(weights.data())->run(batch.data(), kRows, filtered_batch.data());
  expect_close("filter of a batch", n, filtered_batch, expected_batch, 2e-6);

  const auto magnitudes = transform->magnitudes();
  Doubles sizes;
  for (int32_t bin : magnitudes->bins) sizes.push_back(bin < 0 ? 0 : std::abs(bins[bin]));
  expect_close("magnitudes", n, run(*magnitudes), sizes, 1e-6 * std::sqrt(n));

  double mean = 0;
  for (size_t k = 0; k <= n / 2; ++k) mean += 2 * std::abs(bins[k]) / n / (n / 2 + 1);
  for (bool rounds_alike : {false, true}) {
    expect_close("levels", n, run(*transform->levels(weights.data(), 1, {{0, n / 2 + 1}}, false, rounds_alike)),
                 {rms(exact.data(), n), rms(y.data(), n), mean}, 1e-6);
  }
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

void test_faults(const Kernels& kernels, size_t n) {
  const auto expect = [&](const char* what, uint8_t flags, auto change) {
    Floats x = noise(n);
    for (size_t i = 0; i < n; ++i) x[i] = change(i, x[i]);
    uint64_t recent[2] = {};
    expect_close(what, n, {float(kernels.find_faults(x.data(), n, 16, 4, recent, 2))}, {double(flags)}, 0);
  };
  expect("a faint window", 0, [](size_t, float x) { return x / 1000; });
  expect("a gap", kDropout, [&](size_t i, float x) { return i == n - 1 ? NAN : x; });
  expect("an oversized window", kOversized, [](size_t, float x) { return 2 + x / 1000; });
  if (n < 100) return;
  expect("a flat block", kDropout, [](size_t i, float x) { return i < 40 ? 0 : x; });
  expect("brief gaps", kDropout, [](size_t i, float x) { return i % 20 < 5 ? 0 : x; });
  expect("a stuck buffer", kStuck, [](size_t i, float) { return i % 7 / 10.0f; });
  expect("clipping", kClipped, [](size_t i, float x) { return i % 5 > 1 ? x / 2 : 0.6f; });
  expect("the rail", kDropout, [](size_t, float x) { return std::min(1 + x / 1000, 1.0f); });
  expect("wrapping", kWrapped, [](size_t, float x) { return std::copysign(0.99f, x) + x / 1000; });
  if (n < 1000) return;
  expect("swapped bytes", kScrambled, [](size_t, float x) { return (256 * std::floor(x * 100) - (x < 0)) / 32768; });
  expect("8 bits", kCoarse, [](size_t, float x) { return std::floor(x * x * x * 100) / 128; });
}

/// Windows cut from a loop that is longer than each, and from sound that never repeats.
void test_loops(const Kernels& kernels, size_t n) {
  const Floats sound = noise(8 * n);
  for (size_t period : {n + n / 3, 2 * n, 8 * n}) {
    uint64_t recent[3] = {};
    uint8_t last = 0;
    Floats x(n);
    for (size_t window = 0; window < 8; ++window) {
      for (size_t i = 0; i < n; ++i) x[i] = sound[(window * n + i) % period] / 1000;
      last = kernels.find_faults(x.data(), n, 16, 4, recent, 3);
    }
    expect_close("a loop", period, {float(last)}, {period < 8 * n ? double{kStuck} : 0}, 0);
  }
}

double decibels(double power) { return 10 * std::log10(power); }
Doubles part(const Doubles& x, size_t first, size_t stop) { return {x.begin() + first, x.begin() + stop}; }
double total(const Doubles& x) { return std::accumulate(x.begin(), x.end(), 0.0); }
double mean(const Doubles& x) { return total(x) / x.size(); }
double least(const Doubles& x) { return *std::min_element(x.begin(), x.end()); }
double greatest(const Doubles& x) { return *std::max_element(x.begin(), x.end()); }

Floats positive_noise(size_t n) {
  Floats x = noise(n);
  for (float& value : x) value = std::exp(2 * value);
  return x;
}

/// The value `place` steps up from the least, between its neighbours.
double ranked(Doubles x, double place) {
  std::sort(x.begin(), x.end());
  const size_t below = static_cast<size_t>(place);
  return x[below] + (place - below) * (x[std::min(below + 1, x.size() - 1)] - x[below]);
}

Doubles opened(Doubles x, size_t reach) {
  for (auto best : {least, greatest}) {
    const Doubles before = x;
    for (size_t i = 0; i < x.size(); ++i)
      x[i] = best(part(before, i - std::min(i, reach), std::min(i + reach + 1, x.size())));
  }
  return x;
}

/// One spectrum at changing gains, so that every rank among the frames is that of the gains.
void test_steady_noise(const Kernels& kernels, size_t frames, size_t bins) {
  const size_t stride = bins + 3;
  const std::vector<size_t> edges = {0, 1, bins / 2, bins};
  const Doubles shape = widen(positive_noise(bins));
  Doubles gains = widen(noise(frames)), hiss = opened(shape, 3);
  for (double& gain : gains) gain = 1 + gain / 4;
  for (size_t bin = 0; bin < bins; ++bin) hiss[bin] = std::min(shape[bin], 2 * hiss[bin]);
  Floats power((frames - 1) * stride + bins, NAN), out(3 + kSteadyNoiseCues);
  for (size_t frame = 0; frame < frames; ++frame)
    for (size_t bin = 0; bin < bins; ++bin) power[frame * stride + bin] = float(gains[frame] * shape[bin]);
  const double usual_db[] = {NAN, -20, 40};
  kernels.steady_noise(power.data(), frames, stride, edges, 1, usual_db, out.data());

  const auto gain = [&](double share) { return ranked(gains, share * (frames - 1)); };
  const auto above = [&](const Doubles& x, size_t first) { return total(part(x, first, bins)); };
  double squares = 0;
  Doubles logs, expected;
  for (double level : hiss) logs.push_back(std::log(level));
  for (size_t bin = 2; bin + 2 < bins; ++bin) {
    const size_t reach = std::min({size_t{32}, bin, bins - 1 - bin});
    squares += std::pow(mean(part(logs, bin - 2, bin + 3)) - mean(part(logs, bin - reach, bin + reach + 1)), 2);
  }
  for (size_t band = 0; band < 3; ++band)
    expected.push_back(decibels(gain(1.0 / 3) * total(part(hiss, edges[band], edges[band + 1]))));
  const double swell = decibels(gain(0.65) / gain(0.1));
  expected.insert(expected.end(),
                  {0, decibels(above(hiss, 1) / total(shape)), swell, decibels(gain(0.9) / gain(0.1)),
                   1 - above(hiss, 1) / above(shape, 1), 1 - total(hiss) / total(shape),
                   decibels(greatest(hiss) / least(part(hiss, 1, bins))),
                   10 / std::log(10) * std::sqrt(std::max(squares / bins - 0.4 / ((frames + 1) / 2), 0.0)), swell});
  // Every bin follows the same gains, so it makes no difference which bands have risen.
  Doubles magnitudes;
  for (double each : gains) magnitudes.push_back(std::sqrt(each));
  const double flicker = (1 - std::pow(mean(magnitudes), 2) / mean(gains)) * frames / std::max<size_t>(frames - 1, 1);
  expected.insert(expected.end(), {flicker, swell});
  expect_close("steady_noise", bins, out, expected, 1e-3);
}

/// Made-up patterns.
struct SomePatterns {
  explicit SomePatterns(size_t count) : rms(positive_noise(40 * count)), spectrum(positive_noise(40 * count)) {}
  Patterns view() const { return {rms.data(), spectrum.data(), rms.size() / 40, 0.5f, 0.25f}; }
  Doubles blocks(size_t frame) const { return part(widen(rms), 40 * frame, 40 * frame + 40); }
  Doubles bands(size_t frame) const { return part(widen(spectrum), 40 * frame, 40 * frame + 40); }
  double lull(size_t frame) const { return 0.5 * least(part(blocks(frame), 20, 40)); }
  Floats rms, spectrum;
};

void test_arrange(const Kernels& kernels, size_t microphones, size_t width) {
  SomePatterns patterns(microphones);
  patterns.rms[0] = 0, patterns.rms[1] = 1e9f;
  std::vector<std::pair<double, size_t>> floors;
  for (size_t frame = 0; frame < microphones; ++frame) {
    double inverses = 0;
    for (double level : patterns.bands(frame)) inverses += 1 / level;
    floors.emplace_back(std::min(0.25 * 40 / inverses, patterns.lull(frame)), frame);
  }
  std::sort(floors.rbegin(), floors.rend());
  const auto relative = [&](double level) { return std::clamp(2 * decibels(level / floors[0].first), -40.0, 70.0); };
  Doubles blocks, bands;
  for (size_t i = 0; i < 40 * width; ++i) {
    const size_t frame = floors[i % width * microphones / width].second;
    blocks.push_back(relative(patterns.blocks(frame)[i / width]));
    bands.push_back(relative(0.25 * patterns.bands(frame)[i / width]));
  }
  std::vector<int64_t> row(width);
  for (size_t i = 0; i < width; ++i) row[i] = i % microphones;
  Floats rms(40 * width), spectrum(40 * width);
  kernels.arrange(patterns.view(), {row.data(), 1, width}, rms.data(), spectrum.data());
  expect_close("arranged rms", width, rms, blocks, 1e-5);
  expect_close("arranged spectrum", width, spectrum, bands, 1e-5);
  patterns.spectrum[0] = NAN;
  kernels.arrange(patterns.view(), {row.data(), 1, width}, rms.data(), spectrum.data());
  expect_close("arranged NaN", width, {float(std::isnan(total(widen(spectrum))))}, {1}, 0);
}

Spectrum inverse_dft(Spectrum x) {
  for (auto& value : x) value = std::conj(value) / double(x.size());
  x = dft(x);
  for (auto& value : x) value = std::conj(value);
  return x;
}

/// A frame's measures, in the order of kernels/hiss.h, with no coherence yet.
struct PlainFrame {
  PlainFrame(const HissSettings& settings, Doubles x, const SomePatterns& patterns, size_t frame) {
    const auto [low, high] = settings.band;
    const double offset = mean(x);
    for (size_t i = 0; i < x.size(); ++i) x[i] = (x[i] - offset) * settings.taper[i] / x.size();
    Spectrum z = dft(x);
    Doubles groups((x.size() / 2 + 1) / 5);
    for (size_t i = 0; i < 5 * groups.size(); ++i) groups[i / 5] += std::norm(z[i]) / 5;
    const Doubles hiss = opened(part(groups, low / 5, high / 5), 3);
    Doubles ripples = {1};
    for (size_t group = low / 5; group < high / 5; ++group) {
      double magnitude = 0;
      for (size_t i = 5 * group; i < 5 * group + 5; ++i) magnitude += std::abs(z[i]) / 5;
      if (groups[group] < 10 * hiss[group - low / 5]) ripples.push_back(groups[group] / (magnitude * magnitude));
    }
    for (auto& bin : z) bin /= std::sqrt(std::norm(bin) + 1e-4 * mean(hiss));
    band.assign(z.begin() + low, z.begin() + high);

    const Spectrum envelope = inverse_dft(band);
    double second = 0, fourth = 0;
    for (auto value : envelope) second += std::norm(value), fourth += std::pow(std::norm(value), 2);
    const Doubles blocks = patterns.blocks(frame), bands = patterns.bands(frame);
    measures = {rms(&blocks[0], 20), 0.5 * rms(&blocks[21], 18), 0.25 * rms(&bands[16], 16), patterns.lull(frame),
                0.25 * ranked(bands, 24)};
    for (double& level : measures) level *= level;
    measures.insert(measures.end(), {band.size() * fourth / (second * second), 0, mean(ripples)});
    measures.insert(measures.end(), groups.begin(), groups.end());

    for (size_t slow_rate : settings.slow_rates) {
      for (size_t rate : {slow_rate, slow_rate + 13}) {
        std::complex<double> sum, squares;
        double count = 1;
        for (size_t i = 5 * std::max(low / 5, rate / 10 + 1); i < std::min(high, rate) / 5 * 5; ++i) {
          if (groups[i / 5] >= 10 * hiss[i / 5 - low / 5]) continue;
          sum += z[i] * z[rate - i], squares += std::pow(z[i] * z[rate - i], 2), ++count;
        }
        for (auto value : {sum / count, squares / count}) measures.insert(measures.end(), {value.real(), value.imag()});
      }
    }
  }
  Spectrum band;
  Doubles measures;
};

double plain_coherence(Spectrum a, const Spectrum& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] *= std::conj(b[i]);
  Doubles sizes;
  for (auto value : inverse_dft(a)) sizes.push_back(std::abs(value));
  const double peak = greatest(sizes);
  return peak < 0.3 || peak == greatest(part(sizes, 2, sizes.size() - 1)) ? peak : 0;
}

Doubles plain_summary(const HissSettings& settings, const Floats& measures, size_t frames) {
  const auto& edges = settings.edges;
  const size_t stride = measures.size() / frames, columns = stride - 8 * settings.slow_rates.size();
  const size_t low = edges.front(), high = edges.back(), step = (high - low) / 5;
  const auto column = [&](size_t i) {
    Doubles values;
    for (; i < measures.size(); i += stride) values.push_back(measures[i]);
    return values;
  };
  const auto quantile = [&](double share) {
    Doubles levels;
    for (size_t i = 0; i < columns; ++i) {
      Doubles values = column(i);
      for (double& value : values) value = decibels(value + 1e-30);
      levels.push_back(ranked(values, std::clamp(share * (frames + 0.4) - 0.7, 0.0, frames - 1.0)));
    }
    return levels;
  };
  const auto mean_power = [](Doubles levels) {
    for (double& level : levels) level = std::pow(10, level / 10);
    return mean(levels);
  };
  const Doubles quiet = quantile(0.25), typical = quantile(0.5), levels = part(typical, 8, columns);
  const Doubles smooth = opened(levels, 3);
  const auto in_bands = [&](const Doubles& ranked) {
    const Doubles hiss = opened(part(ranked, 8, columns), 3);
    Doubles powers;
    for (size_t i = 0; i + 1 < edges.size(); ++i) powers.push_back(mean_power(part(hiss, edges[i], edges[i + 1])));
    powers = opened(powers, 2);
    for (size_t i = 0; i < powers.size(); ++i) powers[i] *= double(edges[i + 1] - edges[i]) / (high - low);
    return powers;
  };
  const Doubles bands = in_bands(quiet);
  Doubles tones, out;
  for (double power : bands) out.push_back(decibels(power) + 3.75);
  for (size_t i = low; i < high; ++i) tones.push_back(levels[i] - smooth[i]);
  const double floor = decibels(total(bands)) + 3.75;
  const double broad = ranked(part(smooth, low, high), std::floor(0.6 * (high - low))) + 1.3;
  double upper = decibels(mean_power(part(levels, low + 2 * step, high - step)));
  if (typical[2] > typical[0] - 32) upper = std::max(upper, typical[2]);
  double cliff = 0, shelf = 0;
  for (size_t i = low + step / 8; i < low + step; ++i) {
    const double drop = smooth[i] - std::max(greatest(part(smooth, i + step, i + step + step / 4)), upper - 15);
    const double fall = smooth[i - step] - smooth[i], climb = smooth[i] - smooth[i > 2 * step ? i - 2 * step : 0];
    cliff = std::max(cliff, drop - std::max(fall, 0.0));
    shelf = std::max(shelf, drop - std::abs(fall) - std::max(climb, 0.0));
  }
  const auto size = [&](size_t i) { return std::hypot(mean(column(i)), mean(column(i + 1))); };
  Doubles at_rates, nearby;
  for (size_t i = columns; i < stride; i += 2) ((i - columns) % 8 < 4 ? at_rates : nearby).push_back(size(i));
  const double mirror = std::max(0.0, greatest(at_rates) - 2 * mean(nearby));
  const double below = decibels(mean_power(part(quiet, 8 + low / 20, 8 + low / 20 + std::max<size_t>(low / 5, 1))));
  const double pulsing = std::max(floor - quiet[3] - 1.1, decibels(total(in_bands(typical))) + 1.3 - floor);
  out.insert(out.end(),
             {floor, quantile(0.75)[1] - quiet[1], pulsing, greatest(tones), typical[7] - 0.73, broad - typical[4],
              typical[5] - 5.2, mean_power({typical[6]}), cliff, shelf, upper, typical[0], mirror, below});
  return out;
}

void test_hiss(const Kernels& kernels, size_t size, Range band, size_t frames) {
  const size_t n = size + 3, low = band.first / 5, high = band.second / 5;
  const HissSettings settings = {positive_noise(size),
                                 band,
                                 {low, low + 1, low + 4, low + 9, low + 11, high - 2, high},
                                 {0, band.first + band.second, band.second - 1, 2 * size},
                                 0.3f};
  // The second frame is the first again, the third is it delayed, and the last holds a tone.
  Floats x = noise(frames * n);
  if (frames >= 3) std::copy_n(&x[0], n, &x[n]), std::copy_n(&x[0], n - 40, &x[2 * n + 40]);
  for (size_t i = 0; i < n; ++i) x[(frames - 1) * n + i] += std::sin(2 * M_PI * (band.second - 20.0) * i / size);
  const SomePatterns patterns(frames);
  std::vector<int64_t> row(frames);
  std::iota(row.begin(), row.end(), 0);

  std::vector<PlainFrame> plain;
  for (size_t frame = 0; frame < frames; ++frame)
    plain.emplace_back(settings, Doubles(&x[frame * n], &x[frame * n + size]), patterns, frame);
  for (size_t frame = 0; frames > 1 && frame < frames; ++frame) {
    PlainFrame &a = plain[frame], &b = plain[(frame + 1) % frames];
    const double peak = plain_coherence(a.band, b.band);
    for (PlainFrame* each : {&a, &b}) each->measures[6] = std::max(each->measures[6], peak);
  }
  Doubles expected;
  for (const PlainFrame& frame : plain) expected.insert(expected.end(), frame.measures.begin(), frame.measures.end());

  const auto plan = kernels.hiss(settings);
  Floats measures(frames * plan->outputs), summary(plan->bands + 1 + kHissCues);
  plan->measure(x.data(), n, patterns.view(), {row.data(), 1, frames}, measures.data());
  expect_close("hiss measures", size, measures, expected, 1e-5);
  plan->summarise(measures.data(), frames, summary.data());
  expect_close("hiss summary", size, summary, plain_summary(settings, measures, frames), 1e-4);
}

void test_evidence(const Kernels& kernels) {
  for (size_t n : {4, 5, 17, 131, 1001, 4000}) test_faults(kernels, n);
  for (size_t bins : {4, 7, 16, 17, 33, 67, 211})
    for (size_t frames : {1, 2, 5, 30}) test_steady_noise(kernels, frames, bins);
  for (size_t width : {1, 3, 4, 17})
    for (size_t microphones = 1; microphones <= width; ++microphones) test_arrange(kernels, microphones, width);
  for (size_t n : {257, 2048}) test_loops(kernels, n);
  test_hiss(kernels, 2000, {400, 800}, 4);
  test_hiss(kernels, 256, {20, 129}, 17);
  test_hiss(kernels, 503, {61, 252}, 1);
  test_hiss(kernels, 945, {302, 419}, 9);
  test_hiss(kernels, 420, {100, 200}, 2);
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
  test_evidence(kernels);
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
