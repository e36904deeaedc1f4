// The ultrasonic network's inputs, from the patterns of single microphones.
#include "entries.h"
#include "hiss.h"

namespace leakwise::LEAKWISE_ISA {
namespace hiss {

constexpr float kLowestDb = -40, kHighestDb = 70;  // The range of the inputs, about the floor.

/// Tones hardly lift the harmonic mean of the bands, and knocks hardly lift the quietest block.
float floor_of(const Patterns& patterns, size_t frame) {
  const float* const bands = patterns.spectrum + frame * Patterns::kValues;
  float inverses = 0;
  for (size_t i = 0; i < Patterns::kValues; ++i) inverses += 1 / (bands[i] + kNearZero);
  return std::min(patterns.flat_scale * Patterns::kValues / inverses, lull(patterns, frame));
}

struct Microphone {
  size_t frame;
  float floor;
};

/// Writes a row's distinct microphones, loudest first, and returns how many they are. Any NaN is safe to sort.
size_t loudest_first(const Patterns& patterns, const int64_t* row, size_t width, Microphone* sorted) {
  size_t count = 0;
  for (; count < width && (count == 0 || row[count] != row[0]); ++count) {
    const Microphone next = {static_cast<size_t>(row[count]), floor_of(patterns, row[count])};
    size_t place = count;
    for (; place > 0 && sorted[place - 1].floor < next.floor; --place) sorted[place] = sorted[place - 1];
    sorted[place] = next;
  }
  return count;
}

/// Turns amplitudes into dB within the inputs' range. A NaN stays one.
void to_input_range(float* values, size_t n) {
  const Vec lowest(std::pow(10.0f, kLowestDb / 20)), highest(std::pow(10.0f, kHighestDb / 20));
  map(values, n, values, [&](Vec value) LEAKWISE_LAMBDA {
    const Vec limited = select(value < lowest, lowest, select(value > highest, highest, value));
    return Vec(20.0f) * xsimd::log10(limited);
  });
}

}  // namespace hiss

void arrange(const Patterns& patterns, const Members& members, float* rms, float* spectrum) {
  const size_t width = members.width, each = Patterns::kValues * width;
  std::vector<hiss::Microphone> sorted(width);
  for (size_t row = 0; row < members.rows; ++row, rms += each, spectrum += each) {
    const size_t count = hiss::loudest_first(patterns, members.row(row), width, sorted.data());
    const float scale = 1 / (sorted[0].floor + hiss::kNearZero);
    for (size_t column = 0; column < width; ++column) {
      const size_t first = sorted[column * count / width].frame * Patterns::kValues;
      for (size_t i = 0; i < Patterns::kValues; ++i) {
        rms[i * width + column] = patterns.rms[first + i] * scale;
        spectrum[i * width + column] = patterns.spectrum[first + i] * scale * patterns.flat_scale;
      }
    }
    hiss::to_input_range(rms, each);
    hiss::to_input_range(spectrum, each);
  }
}

}  // namespace leakwise::LEAKWISE_ISA
