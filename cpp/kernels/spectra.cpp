// The plans that take one DFT of each whole row.
#include "spectra.h"

#include "entries.h"
#include "lane_filter.h"

namespace leakwise::LEAKWISE_ISA {

BinPicker::BinPicker(const std::vector<int32_t>& all_bins, Range range) {
  const auto inside = [&](int32_t bin) { return bin >= int32_t(range.first) && bin < int32_t(range.second); };
  for (size_t at = 0; at < all_bins.size(); at += kLanes) {
    const int32_t* const lanes = &all_bins[at];
    if (std::none_of(lanes, lanes + kLanes, inside)) continue;
    points_.push_back(static_cast<uint32_t>(at / kLanes));
    for (size_t lane = 0; lane < kLanes; ++lane) {
      wanted_.push_back(inside(lanes[lane]));
      bins_.push_back(inside(lanes[lane]) ? lanes[lane] : -1);
    }
  }
}

void BinPicker::magnitudes(const Complex* spectrum, float* out) const {
  for (size_t i = 0, count = points_.size(); i < count; ++i) store(out + i * kLanes, magnitude(spectrum, i));
}

float BinPicker::magnitude_sum(const Complex* spectrum) const {
  Vec total = zero();
  for (size_t i = 0; i < points_.size(); ++i) total += magnitude(spectrum, i);
  return sum(total);
}

namespace {

using SharedFft = std::shared_ptr<const SignalFft>;
using SharedLanes = std::shared_ptr<const LaneFilter>;  ///< Null for a size that does not suit it.

class Filter : public RowPlan {
 public:
  Filter(SharedFft fft, SharedLanes lanes, const float* weights)
      : fft_(fft), lanes_(lanes), weights_(fft->arrange(weights)) {
    inputs = outputs = fft->size();
    if (lanes) mixes_ = lanes->arrange(weights);
  }

  void run(const float* x, size_t rows, float* out) const override {
    const size_t n = inputs, in_lanes = lanes_ ? rows / kLanes * kLanes : 0;
    const Scratch<Complex> work(std::max(fft_->workspace(), in_lanes ? lanes_->workspace() : 0));
    for (size_t r = 0; r < in_lanes; r += kLanes) lanes_->run(x + r * n, mixes_, work, out + r * n);
    for (size_t r = in_lanes; r < rows; ++r) fft_->filter(x + r * n, weights_, false, work, out + r * n, out + r * n);
  }

 private:
  SharedFft fft_;
  SharedLanes lanes_;
  Floats weights_;
  std::vector<LaneFilter::Mix> mixes_;
};

class Magnitudes : public MagnitudePlan {
 public:
  explicit Magnitudes(SharedFft fft) : fft_(fft), picker_(fft->bins(), {0, fft->size() / 2 + 1}) {
    bins = picker_.bins();
    inputs = fft->size();
    outputs = bins.size();
  }

  void run(const float* x, size_t rows, float* out) const override {
    const Scratch<Complex> work(fft_->workspace());
    for (size_t r = 0; r < rows; ++r) {
      fft_->spectrum(x + r * inputs, work);
      picker_.magnitudes(work, out + r * outputs);
    }
  }

 private:
  SharedFft fft_;
  BinPicker picker_;
};

class Levels : public RowPlan {
 public:
  Levels(SharedFft fft, const float* weights, size_t blocks, const std::vector<Range>& bands, bool centre)
      : fft_(fft), weights_(fft->arrange(weights)), centre_(centre) {
    inputs = fft->size();
    outputs = 2 * blocks + bands.size();
    for (size_t i = 0; i <= blocks; ++i) edges_.push_back(i * inputs / blocks);
    const std::vector<int32_t> bins = fft->bins();
    for (Range band : bands) bands_.push_back({BinPicker(bins, band), 2.0f / inputs / (band.second - band.first)});
  }

  void run(const float* x, size_t rows, float* out) const override {
    const size_t blocks = edges_.size() - 1;
    const Scratch<Complex> work(fft_->workspace());
    const Scratch<float> filtered(inputs);
    for (size_t r = 0; r < rows; ++r, x += inputs, out += outputs) {
      if (centre_) remove_mean(x, inputs, filtered);
      const float* const row = centre_ ? filtered : x;
      block_rms(row, out);  // First, since reading in order draws the row into the cache quickest.
      fft_->filter(row, weights_, true, work, filtered, r + 1 < rows ? x + inputs : filtered);
      block_rms(filtered, out + blocks);
      float* band_out = out + 2 * blocks;
      for (const auto& [picker, scale] : bands_) *band_out++ = picker.magnitude_sum(work) * scale;
    }
  }

 private:
  void block_rms(const float* x, float* out) const {
    for (size_t i = 0; i + 1 < edges_.size(); ++i) out[i] = rms(x + edges_[i], edges_[i + 1] - edges_[i]);
  }

  SharedFft fft_;
  Floats weights_;
  bool centre_;
  std::vector<size_t> edges_;
  std::vector<std::pair<BinPicker, float>> bands_;
};

class SignalTransform : public Transform {
 public:
  explicit SignalTransform(size_t length) : fft_(std::make_shared<SignalFft>(length)) {
    size = length;
    if (LaneFilter::suits(length)) lanes_ = std::make_shared<LaneFilter>(length);
  }

  std::shared_ptr<RowPlan> filter(const float* weights) const override {
    return std::make_shared<Filter>(fft_, lanes_, weights);
  }
  std::shared_ptr<MagnitudePlan> magnitudes() const override { return std::make_shared<Magnitudes>(fft_); }
  std::shared_ptr<RowPlan> levels(const float* weights, size_t blocks, std::vector<Range> bands,
                                  bool centre) const override {
    return std::make_shared<Levels>(fft_, weights, blocks, bands, centre);
  }
  std::shared_ptr<WindowPlan> windows(Range band, std::shared_ptr<FramePlan> frames,
                                      std::vector<float> pooling) const override {
    return make_windows(fft_, band, std::move(frames), std::move(pooling));
  }

 private:
  SharedFft fft_;
  SharedLanes lanes_;
};

}  // namespace

std::shared_ptr<Transform> make_transform(size_t size) { return std::make_shared<SignalTransform>(size); }

}  // namespace leakwise::LEAKWISE_ISA
