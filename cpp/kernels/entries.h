// This instruction set's entries of the Kernels table. kernels.h states their contracts.
#pragma once

#include "simd.h"

namespace leakwise::LEAKWISE_ISA {

void from_int16(const int16_t* x, size_t n, float* out);
void from_float64(const double* x, size_t n, float* out);
void sliding_rms(const float* x, size_t rows, size_t n, size_t window, size_t hop, float* out);
void detrend(const float* x, size_t n, float* out);
void inspect(const float* x, size_t n, size_t flat_run, float* out);
std::shared_ptr<Transform> make_transform(size_t size);
std::shared_ptr<FramePlan> make_spectrogram(FrameSettings settings, std::vector<float> scales);
std::shared_ptr<FramePlan> make_cepstrum(FrameSettings settings, std::vector<float> bank, std::vector<float> mixing,
                                         float floor, float energy_scale);
std::shared_ptr<ResamplePlan> make_resampler(const float* table, size_t phases, size_t taps, uint64_t step,
                                             uint64_t denominator);
std::shared_ptr<FramePlan> make_log_bands(FrameSettings settings, std::vector<float> bank, float floor, float scale);
std::shared_ptr<RowPlan> make_product(std::vector<float> matrix, size_t width);
uint8_t find_faults(const float* x, size_t n, size_t flat_run, size_t brief_run, uint64_t* recent, size_t count);
void steady_noise(const float* power, size_t frames, size_t stride, const std::vector<size_t>& edges, size_t floor_from,
                  const double* usual_db, float* out);
void arrange(const Patterns& patterns, const Members& members, float* rms, float* spectrum);
std::shared_ptr<HissPlan> make_hiss(HissSettings settings);

/// As `detrend`, for the mean alone. Only other kernels use it.
void remove_mean(const float* x, size_t n, float* out);

}  // namespace leakwise::LEAKWISE_ISA
