#include "signal_fft.h"

namespace leakwise::LEAKWISE_ISA {

SignalFft::SignalFft(size_t size)
    : size_(size), fft_(FourStep::columns_for(size) ? size : FourStep::good_size(2 * size)) {
  if (direct()) {
    weight_bins_ = fft_.bins(true);
    return;
  }
  chirp_re_.resize(padded(size));
  chirp_im_.resize(padded(size));
  for (size_t i = 0; i <= size / 2; ++i) {
    const double angle = kPi * double(uint64_t{i} * i % (2 * size)) / double(size);
    chirp_re_[i] = static_cast<float>(std::cos(angle));
    chirp_im_[i] = static_cast<float>(std::sin(angle));
  }
  const float mirror = size % 2 ? -1 : 1;
  for (size_t i = size / 2 + 1; i < size; ++i) {
    chirp_re_[i] = mirror * chirp_re_[size - i];
    chirp_im_[i] = mirror * chirp_im_[size - i];
  }
  response_re_ = even_kernel_weights(chirp_re_.data());
  response_im_ = even_kernel_weights(chirp_im_.data());
  ones_.assign(response_re_.size(), 1.0f);
}

size_t SignalFft::workspace() const {
  return direct() ? fft_.workspace() : 2 * fft_.workspace() + vectors_for(fft_.size());
}

std::vector<int32_t> SignalFft::bins() const {
  if (direct()) return fft_.bins(false);
  std::vector<int32_t> bins(padded(size_ / 2 + 1), -1);
  for (size_t k = 0; k <= size_ / 2; ++k) bins[k] = static_cast<int32_t>(k);
  return bins;
}

Floats SignalFft::even_kernel_weights(const float* kernel) const {
  Floats wrapped(fft_.size()), weights(fft_.points() * kLanes);
  for (size_t i = 0; i < size_; ++i) wrapped[i] = wrapped[i ? fft_.size() - i : 0] = kernel[i];
  const Scratch<Complex> work(fft_.workspace());
  fft_.forward(wrapped.data(), work);
  for (size_t i = 0; i < fft_.points(); ++i) store(&weights[i * kLanes], work[i].re * fft_.weight_scale());
  return weights;
}

Floats SignalFft::arrange(const float* weights) const {
  if (direct()) {
    Floats arranged(weight_bins_.size());
    const float scale = fft_.weight_scale();
    for (size_t i = 0; i < arranged.size(); ++i)
      arranged[i] = weight_bins_[i] < 0 ? 0 : weights[weight_bins_[i]] * scale;
    return arranged;
  }
  // Real weights are a circular convolution with an even kernel: their own DFT.
  Floats kernel(size_);
  for (size_t k = 0; k < size_; ++k) kernel[k] = weights[std::min(k, size_ - k)] / size_;
  const Scratch<Complex> work(workspace());
  spectrum(kernel.data(), work);
  for (size_t i = 0; i <= size_ / 2; i += kLanes) store_up_to(&kernel[i], work[i / kLanes].re, size_ - i);
  for (size_t i = size_ / 2 + 1; i < size_; ++i) kernel[i] = kernel[size_ - i];
  return even_kernel_weights(kernel.data());
}

void SignalFft::spectrum(const float* x, Complex* work) const {
  if (direct()) return fft_.forward(x, work);
  // With c the chirp, X = conj(c) * convolve(x * conj(c), c), done on real and imaginary parts.
  Complex* const other = work + fft_.workspace();
  float* const re = reinterpret_cast<float*>(other + fft_.workspace());
  float* const im = re + padded(fft_.size());
  for (size_t i = 0; i < size_; i += kLanes) {
    const Vec v = load_up_to(x + i, size_ - i);
    store(re + i, v * load(&chirp_re_[i]));
    store(im + i, -v * load(&chirp_im_[i]));
  }
  std::fill(re + size_, re + fft_.size(), 0.0f);
  std::fill(im + size_, im + fft_.size(), 0.0f);
  fft_.forward(re, work);
  fft_.forward(im, other);
  for (size_t i = 0; i < fft_.points(); ++i) {
    const Complex a = work[i], b = other[i];
    const Vec response_re = load(&response_re_[i * kLanes]), response_im = load(&response_im_[i * kLanes]);
    work[i] = add_scaled(a, response_re, b * -response_im);
    other[i] = add_scaled(a, response_im, b * response_re);
  }
  fft_.backward(work, ones_.data(), re);
  fft_.backward(other, ones_.data(), im);
  for (size_t i = 0; i <= size_ / 2; i += kLanes)
    work[i / kLanes] = Complex{load(re + i), load(im + i)} * Complex{load(&chirp_re_[i]), -load(&chirp_im_[i])};
}

void SignalFft::filter(const float* x, const Floats& weights, bool keep_spectrum, Complex* work, float* out,
                       const float* soon) const {
  if (direct()) return fft_.filter(x, weights.data(), keep_spectrum, work, out, soon);
  if (keep_spectrum) spectrum(x, work);
  Complex* const other = work + fft_.workspace();
  float* const longer = reinterpret_cast<float*>(other + fft_.workspace());
  std::fill(std::copy_n(x, size_, longer), longer + fft_.size(), 0.0f);
  fft_.filter(longer, weights.data(), false, other, longer, longer);
  std::copy_n(longer, size_, out);
}

}  // namespace leakwise::LEAKWISE_ISA
