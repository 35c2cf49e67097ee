#include "studies/calibrate/measurements.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "models/network/frame_costs.hpp"
#include "reports/statistics.hpp"

namespace twinrail::studies {
namespace {

using reports::Measurement;
using reports::OsuTest;
using reports::Variant;

/// Those that pass while one sender sends one message.
double bytes_moved(const Measurement& measured) {
  return static_cast<double>(measured.size) * (measured.test == OsuTest::bibandwidth ? 2 : 1);
}

auto values_by_run(const Measurements& rounds) {
  std::map<std::tuple<Variant, OsuTest, std::uint64_t>, std::vector<double>> values;
  for (const Measurement& each : rounds) values[{each.variant, each.test, each.size}].push_back(each.value);
  return values;
}

} // namespace

double seconds_per_message(const Measurement& measured) {
  return 1e-6 * (measured.test == OsuTest::latency ? measured.value : bytes_moved(measured) / measured.value);
}

Measurement with_time(Measurement measured, double seconds) {
  measured.value = measured.test == OsuTest::latency ? 1e6 * seconds : 1e-6 * bytes_moved(measured) / seconds;
  return measured;
}

Measurements series_of(const Measurements& all, Variant variant, OsuTest test) {
  return those_of(all, [&](const Measurement& each) { return each.variant == variant && each.test == test; });
}

bool has_test(const Measurements& all, OsuTest test) {
  return std::ranges::count(all, test, &Measurement::test) > 0;
}

bool has_variant(const Measurements& all, Variant variant) {
  return std::ranges::count(all, variant, &Measurement::variant) > 0;
}

Measurements condensed(const Measurements& rounds) {
  const auto all = values_by_run(rounds);
  Measurements medians;
  for (auto [run, values] : all) {
    const auto [variant, test, size] = run;
    // A variant runs right after the plain test, so their ratio is steady even where the machine's speed is
    // not.
    const auto plain = all.find({Variant::as_stated, test, size});
    double scale = 1;
    if (variant != Variant::first_message && plain != all.end()) {
      std::ranges::transform(values, plain->second, values.begin(), std::divides());
      scale = reports::median(plain->second);
    }
    medians.push_back({test, size, scale * reports::median(values), variant});
  }
  return medians;
}

double interpolate(const Measurements& series, std::uint64_t size) {
  models::Curve curve;
  for (const Measurement& each : series)
    curve.points.push_back({each.size, core::from_seconds(seconds_per_message(each))});
  return core::to_seconds(curve.at(std::max(size, series.front().size)));
}

std::optional<std::string> note_on_spread(const Measurements& rounds) {
  // On a quiet machine few runs are twice as slow as the same run in another round.
  constexpr double disturbed_factor = 2;
  constexpr double tolerated_share = 0.1;
  std::size_t disturbed = 0;
  for (const auto& [run, values] : values_by_run(rounds)) {
    const auto [least, most] = std::ranges::minmax(values);
    const bool is_latency = std::get<OsuTest>(run) == OsuTest::latency;
    disturbed +=
        static_cast<std::size_t>(std::ranges::count_if(values, [&, low = least, high = most](double value) {
          return (is_latency ? value / low : high / value) > disturbed_factor;
        }));
  }
  if (static_cast<double>(disturbed) <= tolerated_share * static_cast<double>(rounds.size()))
    return std::nullopt;
  return fmt::format("the calibration was disturbed, by other load or by cores that moved: {} of its {} runs "
                     "took over twice "
                     "as long as in another round, so the times that rest on it are uncertain",
                     disturbed, rounds.size());
}

} // namespace twinrail::studies
