#include "excess.h"

#include <algorithm>
#include <cmath>

namespace leakwise {
namespace {

double power_of(double level) { return std::isnan(level) ? 0 : std::exp(level * (std::log(10.0) / 10)); }
double level_of(double power) { return power > 0 ? 10 * std::log10(power) : NAN; }

struct Floor {
  double excess, held_share;  ///< The second is of the baseline's bands.
};

/// The usual floor loses the part that lies in the bands which the recording lacks.
Floor floor_excess(const double* levels, const Usual& usual) {
  double power = 0, held_power = 0, usual_power = 0, held_usual_power = 0;
  std::size_t known = 0, held = 0;
  for (std::size_t band = usual.floor_from; band < usual.bands; ++band) {
    const double own = power_of(levels[band]), usuals = power_of(usual.levels[band]);
    power += own, usual_power += usuals, known += usuals > 0;
    if (own > 0 && usuals > 0) held_power += own, held_usual_power += usuals, ++held;
  }
  if (known == 0) return {level_of(power) - usual.floor, 1};  // A migrated model knows only its floor.
  const double lost = level_of(usual_power) - level_of(held_usual_power);
  return {level_of(held_power) - (usual.floor - lost), std::max<double>(held, 1) / known};
}

/// Of the octaves with no band missing, the one whose weakest band stands out most. NaN if there is none.
double by_octave(const double* levels, const Usual& usual, double sign, double ignored) {
  double most = NAN;
  for (std::size_t first = 0; first + usual.octave <= usual.bands; ++first) {
    double least = INFINITY;
    for (std::size_t band = first; band < first + usual.octave && !std::isnan(least); ++band) {
      const double beyond = sign * (levels[band] - usual.levels[band]) - usual.handicaps[band] - ignored;
      least = std::min(beyond / usual.scales[band], least);  // In this order, a NaN wins.
    }
    most = std::fmax(most, least);
  }
  return most;
}

}  // namespace

Excess excess(const double* levels, const Usual& usual) {
  const Floor floor = floor_excess(levels, usual);
  // A floor of fewer bands is less telling, and lies among the lower ones, where traffic is.
  const double floor_scale = usual.floor_scale / floor.held_share;
  const auto standing_out = [&](double sign, double ignored) {
    return std::fmax((sign * floor.excess - ignored) / floor_scale, by_octave(levels, usual, sign, ignored));
  };
  return {floor.excess, standing_out(1, usual.ignored_rise), standing_out(-1, usual.ignored_fall)};
}

}  // namespace leakwise
