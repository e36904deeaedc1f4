// What the kernels offer, whatever the instruction set.
//
// Arrays are contiguous float32 of any alignment, and outputs never overlap inputs. Plans do not change once built
// and each call brings its own scratch memory, so any number of threads may share one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace leakwise {

using std::size_t;

/// The indices first <= i < second.
using Range = std::pair<size_t, size_t>;

/// Turns each row of `inputs` samples into `outputs` values.
struct RowPlan {
  virtual ~RowPlan() = default;
  virtual void run(const float* x, size_t rows, float* out) const = 0;
  size_t inputs = 0, outputs = 0;
};

/// How a signal is cut into frames, and what is measured of each frame's DFT.
struct FrameSettings {
  std::vector<float> window;  ///< As long as a frame.
  size_t hop, n_fft;
  float preemphasis;
  bool squared;  ///< Power, not magnitude.
  Range bins;
};

/// Turns each whole frame of each row into `outputs` values.
struct FramePlan {
  virtual ~FramePlan() = default;
  virtual void run(const float* x, size_t rows, size_t n, float* out) const = 0;
  size_t frames(size_t n) const { return n < frame ? 0 : 1 + (n - frame) / hop; }
  size_t frame = 0, hop = 0, outputs = 0;
};

/// Measures DFT magnitudes. They come in the transform's own order: value i is that of bin bins[i], or 0 where
/// bins[i] is -1. Each bin asked for appears once.
struct MagnitudePlan : RowPlan {
  std::vector<int32_t> bins;
};

/// Detrends rows, limits them to a band, and measures their spectrum and pooled frame values, all in one visit.
struct WindowPlan {
  virtual ~WindowPlan() = default;
  /// `unit` gets each row at unit RMS. `level` gets it at its own level and is what is measured; where it is null,
  /// `unit` is measured. Row r's pooled values start at pooled + r * pooled_stride.
  virtual void run(const float* x, size_t rows, float* unit, float* level, float* magnitudes, float* pooled,
                   size_t pooled_stride) const = 0;
  size_t inputs = 0, pooled_values = 0;
  std::vector<int32_t> bins;  ///< As in MagnitudePlan.
};

/// The DFT of real signals of one length, and the plans that are built on it.
struct Transform {
  virtual ~Transform() = default;
  /// Multiplies bin k by weights[k], for the size / 2 + 1 bins, and transforms back.
  virtual std::shared_ptr<RowPlan> filter(const float* weights) const = 0;
  virtual std::shared_ptr<MagnitudePlan> magnitudes() const = 0;
  /// Gives the RMS of `blocks` equal blocks, the same after filtering by `weights`, then the unfiltered mean of
  /// 2 |X| / size over each of `bands`. With `centre`, each row first loses its mean. With `rounds_alike`, a row
  /// gives the same bits in any batch, and a batch of a few rows takes longer.
  virtual std::shared_ptr<RowPlan> levels(const float* weights, size_t blocks, std::vector<Range> bands, bool centre,
                                          bool rounds_alike) const = 0;
  /// Keeps the bins of `band`. `pooling` has one row of weights over the frames for each pooled copy of a frame's
  /// values.
  virtual std::shared_ptr<WindowPlan> windows(Range band, std::shared_ptr<FramePlan> frames,
                                              std::vector<float> pooling) const = 0;
  size_t size = 0;
};

/// A polyphase filter that steps `step / denominator` source samples for each output.
struct ResamplePlan {
  virtual ~ResamplePlan() = default;
  /// The first output's first tap lies on x[start], at phase remainder / denominator. Non-finite samples read as 0,
  /// and x[0] and x[n - 1] repeat past the ends.
  virtual void run(const float* x, size_t n, int64_t start, uint64_t remainder, float* out, size_t count) const = 0;
  uint64_t step = 0, denominator = 0;
};

constexpr size_t kInspectedValues = 5;
constexpr uint8_t kDropout = 1, kStuck = 2, kWrapped = 4, kScrambled = 8, kClipped = 16, kCoarse = 32, kOversized = 64;
constexpr size_t kSteadyNoiseCues = 11;

/// The ultrasonic patterns of `count` single microphones' frames, and how to read them as RMS in the band.
struct Patterns {
  static constexpr size_t kBlocks = 20, kValues = 40;
  const float* rms;       ///< Of each block of a frame, then the same after weighting.
  const float* spectrum;  ///< Mean magnitudes across the band.
  size_t count;
  float band_scale;  ///< Undoes the weighting.
  float flat_scale;  ///< Makes flat noise read alike in both patterns.
};

/// Rows of `width` frames that were heard together. A row with fewer microphones starts over to fill itself.
struct Members {
  const int64_t* row(size_t index) const { return frames + index * width; }
  const int64_t* frames;
  size_t rows, width;
};

constexpr size_t kHissGroup = 5;  ///< Bins of the tapered spectrum that are averaged.
constexpr size_t kHissCues = 13;

struct HissSettings {
  std::vector<float> taper;        ///< For the start of each frame.
  Range band;                      ///< In bins of the tapered spectrum.
  std::vector<size_t> edges;       ///< Of the quiet spectrum's bands, in groups of those bins.
  std::vector<size_t> slow_rates;  ///< In bins: the rates from which the sound may have been upsampled.
  float coherent;                  ///< From this coherence up, two microphones hear the same sound.
};

/// The ultrasonic method's evidence.
struct HissPlan {
  virtual ~HissPlan() = default;
  /// Writes `outputs` measures for each of the patterns' frames, whose samples are rows of n >= `tapered` in x.
  virtual void measure(const float* x, size_t n, const Patterns& patterns, const Members& members,
                       float* out) const = 0;
  /// From the measures of one microphone's frames >= 1: the quiet level in dB of each of `bands` and of them all, then
  /// the cues that recipes/ultrasonic names.
  virtual void summarise(const float* measures, size_t frames, float* out) const = 0;
  size_t tapered = 0, outputs = 0, bands = 0;
};

struct Kernels {
  /// Divides by full scale.
  void (*from_int16)(const int16_t* x, size_t n, float* out);
  void (*from_float64)(const double* x, size_t n, float* out);
  /// out[i] = sqrt(mean(x[i * hop : i * hop + window]^2)) for each whole window of each row.
  /// Only adds squares that lie inside the window, so a loud burst leaves no residue.
  void (*sliding_rms)(const float* x, size_t rows, size_t n, size_t window, size_t hop, float* out);
  /// Removes the least-squares line. A constant signal becomes exactly 0.
  void (*detrend)(const float* x, size_t n, float* out);
  /// Writes: has a non-finite sample, has a flat block, least and greatest finite sample, repeats of those extremes.
  void (*inspect)(const float* x, size_t n, size_t flat_run, float* out);
  std::shared_ptr<Transform> (*transform)(size_t size);
  /// Each of settings.bins, times its entry in `scales`.
  std::shared_ptr<FramePlan> (*spectrogram)(FrameSettings settings, std::vector<float> scales);
  /// mixing x log(max(bank x spectrum, floor)), then, unless it is 0, energy_scale times the frame's log energy. `bank`
  /// has a column for each of settings.bins, and `mixing` one for each row of `bank`.
  std::shared_ptr<FramePlan> (*cepstrum)(FrameSettings settings, std::vector<float> bank, std::vector<float> mixing,
                                         float floor, float energy_scale);
  /// Row p of `table` holds the taps at phase p / phases, for p <= phases. Unless phases == denominator, neighbouring
  /// rows are interpolated.
  std::shared_ptr<ResamplePlan> (*resampler)(const float* table, size_t phases, size_t taps, uint64_t step,
                                             uint64_t denominator);
  /// scale times log(max(bank x spectrum, floor)), with `bank` as in `cepstrum`.
  std::shared_ptr<FramePlan> (*log_bands)(FrameSettings settings, std::vector<float> bank, float floor, float scale);
  /// matrix x row, for a matrix whose rows are `width` long.
  std::shared_ptr<RowPlan> (*product)(std::vector<float> matrix, size_t width);
  /// The sum of the flags above that a window of n >= 2 samples earns. One value held for `flat_run` samples is a
  /// dropout, as for `inspect`, and so is one held often for `brief_run` >= 2. `recent` holds marks of the `count`
  /// windows before it, zeros at first, and is brought up to date: a window that repeats one of them is stuck.
  uint8_t (*find_faults)(const float* x, size_t n, size_t flat_run, size_t brief_run, uint64_t* recent, size_t count);
  /// From a power spectrogram of frames >= 1 rows, `stride` apart: the quiet level in dB of each band between the
  /// rising bins `edges`, then the cues that recipes/water names. The noise floor's bands start with band `floor_from`.
  /// `usual_db` is a baseline's level in each band, or NaN: what stands over it is the added sound.
  void (*steady_noise)(const float* power, size_t frames, size_t stride, const std::vector<size_t>& edges,
                       size_t floor_from, const double* usual_db, float* out);
  /// The ultrasonic network's two inputs in dB, each (rows, kValues, width). Microphones go loudest first, and levels
  /// are relative to the loudest one's floor. So neither their order nor the gain leaves a trace.
  void (*arrange)(const Patterns& patterns, const Members& members, float* rms, float* spectrum);
  /// The edges span at least 20 groups, and start no lower than a fifth of that span.
  std::shared_ptr<HissPlan> (*hiss)(HissSettings settings);
};

}  // namespace leakwise
