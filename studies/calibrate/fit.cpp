// Each measurement is traced to the frame that carries its bytes. That frame's delay is then set so that the
// simulated latency is the one measured, its gap so that the bandwidth is, and its processor time so that the
// bidirectional bandwidth is.

#include <boost/math/tools/toms748_solve.hpp>

#include <numeric>

#include "backends/posix/child_process.hpp"
#include "reports/statistics.hpp"
#include "studies/calibrate/calibrate.hpp"

namespace twinrail::studies {
namespace {

using models::FrameCosts;
using reports::Measurement;
using reports::OsuTest;
using scenarios::Profile;

/// Sizes from here up are bound by bandwidth, and not by the cost of a message.
constexpr std::uint64_t large = 64U << 10U;

double seconds_per_message(OsuTest test, std::uint64_t size, double value) {
  return 1e-6 * (test == OsuTest::latency ? value : static_cast<double>(size) / value);
}
double seconds_per_message(const Measurement& measured) {
  return seconds_per_message(measured.test, measured.size, measured.value);
}

/// The point of a cost curve that some sizes of message are fitted at.
struct Knot {
  bool is_direct = false;
  std::uint64_t size = 0;

  auto operator<=>(const Knot&) const = default; // NOLINT(modernize-use-nullptr): a false alarm
};

struct Unknowns {
  std::map<OsuTest, Measurements> measured;
  double delay = 0;
  double gap = 0;
  /// The part of the gap that is processor time.
  std::optional<double> share;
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

class Fitter {
public:
  Fitter(const Testbed& testbed, const Measurements& measurements, Profile start)
      : testbed_(testbed), profile_(std::move(start)) {
    fit_links(measurements);
    std::map<std::uint64_t, std::optional<Knot>> knot_by_size;
    for (const Measurement& measured : measurements) {
      const auto [entry, is_new] = knot_by_size.try_emplace(measured.size);
      if (is_new) entry->second = knot_for(measured.size);
      if (entry->second) knots_[*entry->second].measured[measured.test].push_back(measured);
    }
  }

  /// Small frames first, since every message has some. Twice, since the three costs bear on each other.
  Profile run() {
    for (int pass = 0; pass < 2; ++pass) {
      for (auto& [knot, unknowns] : knots_) fit_knot(knot, unknowns);
    }
    lay_out_curves();
    for (FrameCosts* costs : {&profile_.costs.copied, &profile_.costs.direct}) {
      // Such a gap only repeats the bandwidth, and would keep a scenario from raising that.
      for (models::Curve::Point& point : costs->gap.points) {
        if (core::to_seconds(point.time) < 1.02 * static_cast<double>(point.size) / profile_.bandwidth)
          point.time = {};
      }
    }
    return profile_;
  }

private:
  /// The links are as fast as any measurement needs, and the frames' costs make up the rest.
  void fit_links(const Measurements& measurements) {
    constexpr double header = 44;
    std::optional<double> latency;
    std::optional<double> bandwidth;
    for (const Measurement& measured : measurements) {
      if (measured.test == OsuTest::latency)
        latency = std::min(latency.value_or(HUGE_VAL), seconds_per_message(measured));
    }
    const bool has_large =
        std::ranges::any_of(measurements, [](const Measurement& each) { return each.size >= large; });
    for (const Measurement& measured : measurements) {
      const double directions = measured.test == OsuTest::bibandwidth ? 2 : 1;
      const double rate = static_cast<double>(measured.size) / seconds_per_message(measured) / directions;
      bandwidth = std::max(bandwidth.value_or(has_large ? 0 : profile_.bandwidth), 1.003 * rate);
    }
    profile_.bandwidth = std::clamp(std::ceil(bandwidth.value_or(profile_.bandwidth) / 1e3) * 1e3, 1e3, 1e14);
    if (latency) profile_.latency = to_nanoseconds(std::max(0.0, *latency - header / profile_.bandwidth));
  }

  static core::Time to_nanoseconds(double seconds) {
    return std::chrono::floor<std::chrono::nanoseconds>(core::from_seconds(seconds));
  }

  /// Nothing if the size has no frame of its own, since an eager message's is as large.
  std::optional<Knot> knot_for(std::uint64_t size) const {
    const core::Counters counters = testbed_.simulate(profile_, OsuTest::latency, size).counters;
    if (counters.fragments == 0) return Knot{false, size};

    const core::RailParameters& protocol = testbed_.rail().protocol;
    const std::uint64_t rest =
        size -
        std::min(profile_.first_fragment_size.value_or(protocol.first_fragment_size), protocol.eager_limit);
    const Knot knot{counters.puts + counters.gets > 0,
                    rest > protocol.fragment_size ? protocol.fragment_size
                                                  : rest * counters.rendezvous_sends / counters.fragments};
    return knot.is_direct || knot.size > protocol.eager_limit ? std::optional(knot) : std::nullopt;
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
    const double wire_time = static_cast<double>(knot.size) / profile_.bandwidth;
    fit(OsuTest::bandwidth, unknowns.gap,
        (stream.size > knot.size ? 4 : 1.5) * seconds_per_message(stream) * static_cast<double>(knot.size) /
            static_cast<double>(stream.size));
    unknowns.gap = std::max(unknowns.gap, wire_time);
    if (has(OsuTest::bibandwidth)) fit(OsuTest::bibandwidth, unknowns.share.emplace(), 1);
  }

  /// The mean logarithm of simulated over measured time. A delay is paid once whatever the size, so as in a
  /// least-squares fit each latency counts by how much of it the delay is.
  double error_in(const Measurements& measurements) {
    lay_out_curves();
    double sum = 0;
    double weights = 0;
    for (const Measurement& measured : measurements) {
      const double predicted = testbed_.predict(profile_, measured.test, measured.size);
      const double weight = measured.test == OsuTest::latency ? 1 / measured.value : 1;
      sum += weight * std::log(seconds_per_message(measured.test, measured.size, predicted) /
                               seconds_per_message(measured));
      weights += weight;
    }
    return sum / weights;
  }

  /// Where it was not measured: that of the next larger frames, or else all of a copied frame's gap and none
  /// of an adapter's.
  double share_at(std::map<Knot, Unknowns>::const_iterator knot) const {
    const bool is_direct = knot->first.is_direct;
    for (; knot != knots_.end() && knot->first.is_direct == is_direct; ++knot) {
      if (knot->second.share) return *knot->second.share;
    }
    return is_direct ? 0 : 1;
  }

  void lay_out_curves() {
    profile_.costs = {};
    for (auto entry = knots_.cbegin(); entry != knots_.cend(); ++entry) {
      const auto& [knot, unknowns] = *entry;
      FrameCosts& costs = knot.is_direct ? profile_.costs.direct : profile_.costs.copied;
      const auto point = [size = knot.size](double seconds) {
        constexpr core::Time step(100);
        return models::Curve::Point{size, core::from_seconds(std::min(seconds, 60.0)) / step * step};
      };
      if (unknowns.measured.contains(OsuTest::latency)) costs.delay.points.push_back(point(unknowns.delay));
      if (!unknowns.measured.contains(OsuTest::bandwidth)) continue;
      costs.gap.points.push_back(point(unknowns.gap));
      costs.processor.points.push_back(point(share_at(entry) * unknowns.gap));
    }
  }

  const Testbed& testbed_;
  Profile profile_;
  std::map<Knot, Unknowns> knots_;
};

/// The median of each test at each size, sorted.
Measurements condensed(const Measurements& measurements) {
  std::map<std::pair<OsuTest, std::uint64_t>, std::vector<double>> values;
  for (const Measurement& each : measurements) values[{each.test, each.size}].push_back(each.value);
  Measurements medians;
  for (const auto& [key, all] : values) medians.push_back({key.first, key.second, reports::median(all)});
  return medians;
}

/// For each measurement, which of two fits leaves it out: every second size goes to each. A test with very
/// few sizes stays in both.
std::vector<std::optional<std::size_t>> folds_of(const Measurements& measurements) {
  constexpr std::ptrdiff_t fewest_to_halve = 4;
  std::set<std::uint64_t> sizes;
  for (const Measurement& each : measurements) sizes.insert(each.size);
  std::vector<std::optional<std::size_t>> folds;
  for (const Measurement& each : measurements) {
    const auto position = static_cast<std::size_t>(std::distance(sizes.begin(), sizes.find(each.size)));
    const bool is_halved = std::ranges::count(measurements, each.test, &Measurement::test) >= fewest_to_halve;
    folds.push_back(is_halved ? std::optional(position % 2) : std::nullopt);
  }
  return folds;
}

std::vector<std::string> notes_on(const Measurements& measurements) {
  const auto has = [&](OsuTest test) {
    return std::ranges::count(measurements, test, &Measurement::test) > 0;
  };
  std::vector<std::string> notes;
  if (!has(OsuTest::latency))
    notes.emplace_back("without osu_latency, the latency is the rail's own and no delay is fitted");
  if (!has(OsuTest::bandwidth))
    notes.emplace_back("without osu_bw, nothing but the bandwidth bounds the message rate");
  if (std::ranges::none_of(measurements, [](const Measurement& each) { return each.size >= large; }))
    notes.emplace_back("without sizes of 64 KiB or more, the bandwidth is the rail's own");
  return notes;
}

} // namespace

Profile fit(const Testbed& testbed, const Measurements& measurements, Profile start) {
  start.kind = testbed.rail().kind;
  start.latency = testbed.rail().latency;
  start.bandwidth = testbed.rail().bandwidth;
  return Fitter(testbed, condensed(measurements), std::move(start)).run();
}

Calibrated calibrate(const Testbed& testbed, const Measurements& measurements, const Measurements& unseen,
                     const Profile& start, unsigned jobs) {
  constexpr std::size_t whole = 2;
  const Measurements all = condensed(measurements);
  const auto folds = folds_of(all);
  std::array<Profile, 3> profiles;
  const auto fit_without = [&](std::size_t fold) {
    Measurements kept;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (folds[i] != fold) kept.push_back(all[i]);
    }
    return to_json(fit(testbed, kept, start));
  };
  // The whole takes as long as both halves, so it starts first.
  backends::run_side_by_side(
      profiles.size(), jobs, [&](std::size_t turn) { return fit_without(whole - turn); },
      [&](std::size_t turn, const backends::ChildProcess& child) {
        if (!child.succeeded()) throw std::runtime_error("the fit " + child.describe_end());
        profiles[whole - turn] = scenarios::parse_profile(child.output(), "the fitted profile");
      });

  const Profile& profile = profiles[whole];
  reports::Calibration report{
      profile.source, std::string(name_of(profile.kind)), profile.latency, profile.bandwidth, {},
      notes_on(all)};
  for (std::size_t i = 0; i < all.size(); ++i) {
    auto& row = report.rows.emplace_back(
        reports::Calibration::Row{all[i], testbed.predict(profile, all[i].test, all[i].size)});
    if (folds[i]) row.unseen = testbed.predict(profiles[*folds[i]], all[i].test, all[i].size);
  }
  for (const Measurement& each : condensed(unseen))
    report.rows.push_back({each, std::nullopt, testbed.predict(profile, each.test, each.size)});
  return {profile, report};
}

} // namespace twinrail::studies
