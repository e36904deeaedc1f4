// Conditions and measures analysis windows while they are in the cache. One forward DFT serves both the band limit
// and the magnitudes.
#include "entries.h"
#include "spectra.h"

namespace leakwise::LEAKWISE_ISA {
namespace {

class Windows : public WindowPlan {
 public:
  Windows(std::shared_ptr<const SignalFft> fft, Range band, std::shared_ptr<FramePlan> frames,
          std::vector<float> pooling)
      : fft_(fft), picker_(fft->bins(), band), frames_(frames), pooling_(std::move(pooling)) {
    inputs = fft->size();
    bins = picker_.bins();
    pooled_values = pooling_.size() / frames->frames(inputs) * frames->outputs;
    std::vector<float> mask(inputs / 2 + 1);
    std::fill(mask.begin() + band.first, mask.begin() + band.second, 1.0f);
    if (band.second - band.first < mask.size()) mask_ = fft->arrange(mask.data());
  }

  void run(const float* x, size_t rows, float* unit, float* level, float* magnitudes, float* pooled,
           size_t pooled_stride) const override {
    const size_t n = inputs, values = frames_->frames(n) * frames_->outputs;
    const Scratch<Complex> work(fft_->workspace());
    const Scratch<float> framed(rows * values + kLanes);
    for (size_t r = 0; r < rows; ++r, magnitudes += bins.size()) {
      float* const window = (level ? level : unit) + r * n;
      detrend(x + r * n, n, window);
      if (mask_.empty()) {
        fft_->spectrum(window, work);
      } else {
        fft_->filter(window, mask_, true, work, window, r + 1 < rows ? x + (r + 1) * n : window);
      }
      picker_.magnitudes(work, magnitudes);
      const float size = rms(window, n);
      const auto to_unit = [scale = Vec(size == 0 ? 0 : 1 / size)](Vec v) { return v * scale; };
      map(window, n, unit + r * n, to_unit);
      if (!level) map(magnitudes, bins.size(), magnitudes, to_unit);
    }
    frames_->run(level ? level : unit, rows, n, framed);
    std::fill_n(framed + rows * values, kLanes, 0.0f);
    for (size_t r = 0; r < rows; ++r) pool(framed + r * values, pooled + r * pooled_stride);
  }

 private:
  /// Reads up to a vector past the last frame.
  void pool(const float* framed, float* out) const {
    const size_t frames = frames_->frames(inputs), width = frames_->outputs;
    for (size_t at = 0; at < pooling_.size(); at += frames, out += width) {
      for (size_t i = 0; i < width; i += kLanes) {
        Vec total = zero();
        for (size_t t = 0; t < frames; ++t) total = fma(load(framed + t * width + i), Vec(pooling_[at + t]), total);
        store_up_to(out + i, total, width - i);
      }
    }
  }

  std::shared_ptr<const SignalFft> fft_;
  BinPicker picker_;
  std::shared_ptr<FramePlan> frames_;
  std::vector<float> pooling_;
  Floats mask_;  ///< Empty where every bin is kept.
};

}  // namespace

std::shared_ptr<WindowPlan> make_windows(std::shared_ptr<const SignalFft> fft, Range band,
                                         std::shared_ptr<FramePlan> frames, std::vector<float> pooling) {
  return std::make_shared<Windows>(fft, band, frames, std::move(pooling));
}

}  // namespace leakwise::LEAKWISE_ISA
