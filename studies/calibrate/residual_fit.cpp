// Each measurement is traced to the frame that carries its bytes. That frame's delay is then set so that the
// simulated latency is the one measured, its gap so that the bandwidth is, and its processor time so that the
// bidirectional bandwidth is.

#include <boost/math/tools/toms748_solve.hpp>

#include <numeric>

#include "studies/calibrate/fit.hpp"

namespace twinrail::studies {
namespace {

using models::Carriage;
using models::FrameCosts;
using reports::Measurement;
using reports::OsuTest;
using reports::Variant;
using scenarios::Profile;

/// The point of a cost curve that some sizes of message are fitted at.
struct Knot {
  Carriage carriage{};
  std::uint64_t size = 0;

  auto operator<=>(const Knot&) const = default; // NOLINT(modernize-use-nullptr): a false alarm
};

struct Unknowns {
  std::map<OsuTest, Measurements> measured;
  double delay = 0;
  double gap = 0;
  /// The part of the gap that is processor time.
  double share = 0;
};

/// Where in [0, `most`] a rising function is zero, or the nearer end.
double solve(double most, const std::function<double(double)>& error) {
  constexpr double close_enough = 1e-3;
  const auto rounded = [&](double x) {
    const double value = error(x);
    return std::abs(value) < close_enough ? 0 : value;
  };
  const double at_zero = rounded(0);
  if (at_zero >= 0) return 0;
  const double at_most = rounded(most);
  if (at_most <= 0) return most;

  std::uintmax_t steps = 12;
  const auto [low, high] = boost::math::tools::toms748_solve(
      rounded, 0.0, most, at_zero, at_most, boost::math::tools::eps_tolerance<double>(10), steps);
  return std::midpoint(low, high);
}

class ResidualFitter {
public:
  /// `is_for_checksums` chooses the curves that are added to the others.
  ResidualFitter(const Testbed& testbed, const Measurements& measurements, Profile& profile,
                 bool is_for_checksums)
      : testbed_(testbed), profile_(profile), is_for_checksums_(is_for_checksums) {
    const bool tells_ring_apart = has_variant(measurements, Variant::ring_off);
    std::map<std::pair<Variant, std::uint64_t>, std::optional<Knot>> knot_by_run;
    for (const Measurement& measured :
         has_test(measurements, OsuTest::bibandwidth) ? with_duplex_rows(measurements) : measurements) {
      const auto [entry, is_new] = knot_by_run.try_emplace({measured.variant, measured.size});
      if (is_new) entry->second = knot_for(measured, tells_ring_apart);
      if (entry->second) knots_[*entry->second].measured[measured.test].push_back(measured);
    }
  }

  /// Small frames first, since every message has some. Twice, since the three costs bear on each other.
  void run() {
    for (int pass = 0; pass < 2; ++pass) {
      for (auto& [knot, unknowns] : knots_) fit_knot(knot, unknowns);
    }
    lay_out_curves();
    for (const Carriage carriage : carriages) {
      // Such a gap only repeats the bandwidth, and would keep a scenario from raising that.
      for (models::Curve::Point& point : curves_of(carriage).gap.points) {
        if (!is_for_checksums_ && core::to_seconds(point.time) < 1.02 * wire_time(point.size))
          point.time = {};
      }
    }
  }

private:
  static constexpr std::array carriages{Carriage::queue, Carriage::ring, Carriage::direct};

  FrameCosts& curves_of(Carriage carriage) {
    models::SizedCosts& costs = profile_.costs;
    if (carriage == Carriage::direct) return is_for_checksums_ ? costs.direct_checksum : costs.direct;
    return is_for_checksums_ ? costs.copied_checksum : carriage == Carriage::ring ? costs.ring : costs.copied;
  }

  double wire_time(std::uint64_t size) const { return static_cast<double>(size) / profile_.bandwidth; }

  /// Nothing if the size has no frame of its own, since an eager message's is as large.
  std::optional<Knot> knot_for(Measurement run, bool tells_ring_apart) const {
    run.test = OsuTest::latency;
    const core::Counters counters = testbed_.simulate(profile_, run).counters;
    if (counters.fragments == 0)
      return Knot{tells_ring_apart && counters.ring_writes > 0 ? Carriage::ring : Carriage::queue, run.size};

    const core::RailParameters limits = testbed_.limits_under(profile_);
    const std::uint64_t rest = run.size - std::min(limits.first_fragment_size, limits.eager_limit);
    const Knot knot{counters.puts + counters.gets > 0 ? Carriage::direct : Carriage::queue,
                    rest > limits.fragment_size ? limits.fragment_size
                                                : rest * counters.rendezvous_sends / counters.fragments};
    return knot.carriage == Carriage::direct || knot.size > limits.eager_limit ? std::optional(knot)
                                                                               : std::nullopt;
  }

  void fit_knot(const Knot& knot, Unknowns& unknowns) {
    const auto fit = [&](OsuTest test, double& unknown, double most) {
      unknown = solve(most, [&](double value) {
        unknown = value;
        return error_in(unknowns.measured.at(test));
      });
    };
    const auto has = [&](OsuTest test) { return unknowns.measured.contains(test); };

    if (has(OsuTest::latency))
      fit(OsuTest::latency, unknowns.delay, seconds_per_message(unknowns.measured[OsuTest::latency].back()));
    if (!has(OsuTest::bandwidth)) return;
    // Where both ends copy, each moves every second fragment.
    const Measurement& stream = unknowns.measured[OsuTest::bandwidth].back();
    fit(OsuTest::bandwidth, unknowns.gap,
        (stream.size > knot.size ? 4 : 1.5) * seconds_per_message(stream) * static_cast<double>(knot.size) /
            static_cast<double>(stream.size));
    if (has(OsuTest::bibandwidth)) fit(OsuTest::bibandwidth, unknowns.share, 1);
  }

  /// The mean logarithm of simulated over measured time. A delay is paid once whatever the size, so as in a
  /// least-squares fit each latency counts by how much of it the delay is.
  double error_in(const Measurements& measurements) {
    lay_out_curves();
    double sum = 0;
    double weights = 0;
    for (const Measurement& measured : measurements) {
      const double weight = measured.test == OsuTest::latency ? 1 / measured.value : 1;
      sum += weight * testbed_.error_in(profile_, measured);
      weights += weight;
    }
    return sum / weights;
  }

  /// The most that can be added without slowing a stream in one direction.
  double room_for_processor(const Knot& knot, double gap) const {
    const Carriage carriage = knot.carriage == Carriage::direct ? Carriage::direct : Carriage::ring;
    const models::FrameTimes below =
        is_for_checksums_ ? profile_.costs.at(carriage, knot.size, false) : models::FrameTimes();
    return std::max(
               {core::to_seconds(below.gap) + gap, core::to_seconds(profile_.gap), wire_time(knot.size)}) -
           core::to_seconds(below.processor);
  }

  void lay_out_curves() {
    for (const Carriage carriage : carriages) curves_of(carriage) = {};
    for (const auto& [knot, unknowns] : knots_) {
      FrameCosts& costs = curves_of(knot.carriage);
      if (unknowns.measured.contains(OsuTest::latency))
        costs.delay.points.push_back({knot.size, tenths_of_nanoseconds(unknowns.delay)});
      if (!unknowns.measured.contains(OsuTest::bandwidth)) continue;
      costs.gap.points.push_back({knot.size, tenths_of_nanoseconds(unknowns.gap)});
      if (unknowns.measured.contains(OsuTest::bibandwidth))
        costs.processor.points.push_back(
            {knot.size, tenths_of_nanoseconds(unknowns.share * room_for_processor(knot, unknowns.gap))});
    }
  }

  const Testbed& testbed_;
  Profile& profile_;
  bool is_for_checksums_;
  std::map<Knot, Unknowns> knots_;
};

/// The time in both directions over that in one, by size.
std::map<std::uint64_t, double> duplex_ratios(const Measurements& measurements, Variant variant) {
  const Measurements one_way = series_of(measurements, variant, OsuTest::bandwidth);
  std::map<std::uint64_t, double> ratios;
  for (const Measurement& both_ways : series_of(measurements, variant, OsuTest::bibandwidth))
    ratios[both_ways.size] = seconds_per_message(both_ways) / interpolate(one_way, both_ways.size);
  return ratios;
}

double ratio_at(const std::map<std::uint64_t, double>& ratios, std::uint64_t size) {
  if (ratios.empty()) return 1;
  const auto above = ratios.lower_bound(size);
  if (above == ratios.begin()) return above->second;
  const auto below = std::prev(above);
  if (above == ratios.end()) return below->second;
  return std::lerp(below->second, above->second,
                   static_cast<double>(size - below->first) /
                       static_cast<double>(above->first - below->first));
}

} // namespace

Measurements with_duplex_rows(const Measurements& measurements) {
  Measurements all = measurements;
  std::map<Variant, std::map<std::uint64_t, double>> ratios;
  for (Measurement row : measurements) {
    if (row.test != OsuTest::bandwidth) continue;
    if (!ratios.contains(row.variant)) ratios[row.variant] = duplex_ratios(measurements, row.variant);
    if (ratios[row.variant].contains(row.size)) continue;
    const double seconds = seconds_per_message(row) * ratio_at(ratios[row.variant], row.size);
    row.test = OsuTest::bibandwidth;
    all.push_back(with_time(row, seconds));
  }
  return all;
}

void fit_residual(const Testbed& testbed, const Measurements& measurements, Profile& profile) {
  ResidualFitter(testbed, measurements, profile, false).run();
}

void fit_checksum_residual(const Testbed& testbed, const Measurements& measurements, Profile& profile) {
  ResidualFitter(testbed, measurements, profile, true).run();
}

} // namespace twinrail::studies
