// A small matrix applied to each row. BLAS would start threads, and round a row differently in another batch.
#include "entries.h"

namespace leakwise::LEAKWISE_ISA {
namespace {

class Product : public RowPlan {
 public:
  Product(const std::vector<float>& matrix, size_t width) : columns_(padded(matrix.size() / width) * width) {
    inputs = width;
    outputs = matrix.size() / width;
    for (size_t i = 0; i < outputs; ++i)
      for (size_t k = 0; k < width; ++k)
        columns_[(i / kLanes * width + k) * kLanes + i % kLanes] = matrix[i * width + k];
  }

  void run(const float* x, size_t rows, float* out) const override {
    size_t r = 0;
    for (; r + kTogether <= rows; r += kTogether) multiply<kTogether>(x + r * inputs, out + r * outputs);
    for (; r < rows; ++r) multiply<1>(x + r * inputs, out + r * outputs);
  }

 private:
  static constexpr size_t kTogether = 8;  ///< Rows at once: enough sums to hide the latency of each.

  template <size_t Rows>
  void multiply(const float* x, float* out) const {
    const float* column = columns_.data();
    for (size_t i = 0; i < outputs; i += kLanes) {
      Vec totals[Rows];
      unroll<Rows>([&](auto r) LEAKWISE_LAMBDA { totals[r] = zero(); });
      for (size_t k = 0; k < inputs; ++k, column += kLanes)
        unroll<Rows>([&](auto r) LEAKWISE_LAMBDA { totals[r] = fma(Vec(x[r * inputs + k]), load(column), totals[r]); });
      unroll<Rows>([&](auto r) LEAKWISE_LAMBDA { store_up_to(out + r * outputs + i, totals[r], outputs - i); });
    }
  }

  Floats columns_;  ///< By vector of outputs, then by input.
};

}  // namespace

std::shared_ptr<RowPlan> make_product(std::vector<float> matrix, size_t width) {
  return std::make_shared<Product>(matrix, width);
}

}  // namespace leakwise::LEAKWISE_ISA
