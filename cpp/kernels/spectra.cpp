// The plans that take one DFT of each whole row.
#include "spectra.h"

#include "entries.h"
#include "lane_signals.h"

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
using SharedLanes = std::shared_ptr<const LaneSignals>;  ///< Null for a size that does not suit it.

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
    for (size_t r = 0; r < in_lanes; r += kLanes) {
      lanes_->read(x + r * n, kLanes, work);
      lanes_->forward(work);
      lanes_->backward(mixes_, work);
      lanes_->write(work, out + r * n);
    }
    for (size_t r = in_lanes; r < rows; ++r) fft_->filter(x + r * n, weights_, false, work, out + r * n, out + r * n);
  }

 private:
  SharedFft fft_;
  SharedLanes lanes_;
  Floats weights_;
  std::vector<LaneSignals::Mix> mixes_;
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
  Levels(SharedFft fft, SharedLanes lanes, const float* weights, size_t blocks, const std::vector<Range>& bands,
         bool centre, bool rounds_alike)
      : fft_(fft), lanes_(lanes), centre_(centre), rounds_alike_(rounds_alike), weights_(fft->arrange(weights)) {
    inputs = fft->size();
    outputs = 2 * blocks + bands.size();
    for (size_t i = 0; i < blocks; ++i) blocks_.emplace_back(i * inputs / blocks, (i + 1) * inputs / blocks);
    const std::vector<int32_t> bins = fft->bins();
    for (Range band : bands)
      bands_.push_back({band, BinPicker(bins, band), 2.0f / inputs / (band.second - band.first)});
    if (lanes) mixes_ = lanes->arrange(weights);
  }

  void run(const float* x, size_t rows, float* out) const override {
    const size_t in_lanes = !lanes_ ? 0 : rounds_alike_ ? rows : rows / kLanes * kLanes;
    if (in_lanes > 0) run_in_lanes(x, in_lanes, out);
    if (in_lanes < rows) run_one_by_one(x + in_lanes * inputs, rows - in_lanes, out + in_lanes * outputs);
  }

 private:
  struct Band {
    Range bins;
    BinPicker picker;
    float scale;
  };

  void run_in_lanes(const float* x, size_t rows, float* out) const {
    const Scratch<Complex> work(lanes_->workspace());
    for (size_t r = 0; r < rows; r += kLanes) {
      const size_t used = std::min(kLanes, rows - r), blocks = blocks_.size();
      const auto put = [&](size_t column, Vec values) {
        for (size_t lane = 0; lane < used; ++lane) out[(r + lane) * outputs + column] = values.data[lane];
      };
      lanes_->read(x + r * inputs, used, work);
      if (centre_) lanes_->centre(work);
      for (size_t i = 0; i < blocks; ++i) put(i, lanes_->rms(work, blocks_[i], false));
      lanes_->forward(work);
      size_t column = 2 * blocks;
      for (const Band& band : bands_) put(column++, lanes_->magnitude_sum(work, band.bins) * band.scale);
      lanes_->backward(mixes_, work);
      for (size_t i = 0; i < blocks; ++i) put(blocks + i, lanes_->rms(work, blocks_[i], true));
    }
  }

  void run_one_by_one(const float* x, size_t rows, float* out) const {
    const Scratch<Complex> work(fft_->workspace());
    const Scratch<float> filtered(inputs);
    for (size_t r = 0; r < rows; ++r, x += inputs) {
      if (centre_) remove_mean(x, inputs, filtered);
      const float* const row = centre_ ? filtered : x;
      // First, since reading in order draws the row into the cache quickest.
      for (const auto& [first, stop] : blocks_) *out++ = rms(row + first, stop - first);
      fft_->filter(row, weights_, true, work, filtered, r + 1 < rows ? x + inputs : filtered);
      for (const auto& [first, stop] : blocks_) *out++ = rms(filtered + first, stop - first);
      for (const Band& band : bands_) *out++ = band.picker.magnitude_sum(work) * band.scale;
    }
  }

  SharedFft fft_;
  SharedLanes lanes_;
  bool centre_, rounds_alike_;
  Floats weights_;
  std::vector<LaneSignals::Mix> mixes_;
  std::vector<Range> blocks_;
  std::vector<Band> bands_;
};

class SignalTransform : public Transform {
 public:
  explicit SignalTransform(size_t length) : fft_(std::make_shared<SignalFft>(length)) {
    size = length;
    if (LaneSignals::suits(length)) lanes_ = std::make_shared<LaneSignals>(length);
  }

  std::shared_ptr<RowPlan> filter(const float* weights) const override {
    return std::make_shared<Filter>(fft_, lanes_, weights);
  }
  std::shared_ptr<MagnitudePlan> magnitudes() const override { return std::make_shared<Magnitudes>(fft_); }
  std::shared_ptr<RowPlan> levels(const float* weights, size_t blocks, std::vector<Range> bands, bool centre,
                                  bool rounds_alike) const override {
    return std::make_shared<Levels>(fft_, lanes_, weights, blocks, bands, centre, rounds_alike);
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
