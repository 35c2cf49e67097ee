#include "studies/calibrate/calibrate.hpp"

#include <fmt/format.h>

#include "backends/posix/child_process.hpp"
#include "reports/units.hpp"
#include "studies/calibrate/fit.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::studies {
namespace {

using reports::Calibration;
using reports::Measurement;
using reports::OsuTest;
using reports::Variant;
using scenarios::Profile;

/// The variant whose runs show what reliability adds, if there are runs without it too.
std::optional<Variant> reliable_variant(const Measurements& measurements) {
  if (has_variant(measurements, Variant::reliability_off)) return Variant::as_stated;
  return has_variant(measurements, Variant::reliability_on) ? std::optional(Variant::reliability_on)
                                                            : std::nullopt;
}

/// For each measurement, which of two fits leaves it out: every second size goes to each. A test with very
/// few sizes stays in both.
std::vector<std::optional<std::size_t>> folds_of(const Measurements& measurements) {
  constexpr std::size_t fewest_to_halve = 4;
  std::set<std::uint64_t> sizes;
  for (const Measurement& each : measurements) sizes.insert(each.size);
  std::vector<std::optional<std::size_t>> folds;
  for (const Measurement& each : measurements) {
    const auto position = static_cast<std::size_t>(std::distance(sizes.begin(), sizes.find(each.size)));
    const bool is_halved = series_of(measurements, each.variant, each.test).size() >= fewest_to_halve;
    folds.push_back(is_halved ? std::optional(position % 2) : std::nullopt);
  }
  return folds;
}

/// Without rows of its own, the bidirectional test is taken to be twice the bandwidth.
std::optional<double> by_interpolation(const Measurements& known, const Measurement& wanted) {
  Measurements series = series_of(known, wanted.variant, wanted.test);
  if (series.empty() && wanted.test == OsuTest::bibandwidth)
    series = series_of(known, wanted.variant, OsuTest::bandwidth);
  return series.empty() ? std::nullopt
                        : std::optional(with_time(wanted, interpolate(series, wanted.size)).value);
}

void list_parameters(const Profile& profile, const Measurements& measurements, Calibration& report) {
  const auto add_time = [&](const char* key, std::optional<core::Time> time) {
    time ? report.parameters.push_back({key, core::to_seconds(*time)})
         : void(report.undetermined.emplace_back(key));
  };
  const auto add_rate = [&](const char* key, std::optional<double> rate) {
    rate ? report.parameters.push_back({key, *rate, true}) : void(report.undetermined.emplace_back(key));
  };
  const auto if_tested = [&](OsuTest test, core::Time time) {
    return has_test(measurements, test) ? std::optional(time) : std::nullopt;
  };
  add_time("send_overhead", if_tested(OsuTest::bibandwidth, profile.send_overhead));
  add_time("receive_overhead", if_tested(OsuTest::bibandwidth, profile.receive_overhead));
  add_time("gap", if_tested(OsuTest::bandwidth, profile.gap));
  add_rate("copy_bandwidth", profile.copy_bandwidth);
  add_time("ring_send_overhead", profile.ring_send_overhead);
  add_time("ring_receive_overhead", profile.ring_receive_overhead);
  add_time("ring_poll", profile.ring_poll);
  add_time("reliability_overhead", profile.reliability_overhead);
  add_rate("checksum_bandwidth", profile.checksum_bandwidth);
  add_rate("registration_bandwidth", profile.registration_bandwidth);
  add_time("connect_time", profile.connect_time);
}

void add_notes(const Measurements& measurements, Calibration& report) {
  std::vector<std::string>& notes = report.notes;
  if (const std::string rows = report.poor_rows(); !rows.empty())
    notes.push_back(fmt::format(
        "the fit is poor for {}; the simulated protocol cannot do what was measured there", rows));
  if (!has_test(measurements, OsuTest::latency))
    notes.emplace_back("without osu_latency, the latency is the rail's own and no delay is fitted");
  if (!has_test(measurements, OsuTest::bandwidth))
    notes.emplace_back("without osu_bw, nothing but the bandwidth bounds the message rate");
  notes.emplace_back(
      has_test(measurements, OsuTest::bibandwidth)
          ? "the tests show only the sum of the two overheads, and each end was given half"
          : "latency and bandwidth alone cannot tell how well both directions run at once, so full duplex is "
            "assumed; a few rows of osu_bibw would tell");
  if (std::ranges::none_of(measurements, [](const Measurement& each) { return each.size >= large_message; }))
    notes.emplace_back("without sizes of 64 KiB or more, the bandwidth is the rail's own");
}

/// The first two each leave out one fold, and the last has all rows.
struct Fits {
  static constexpr std::size_t whole = 2;

  std::array<Measurements, 3> rows;
  std::array<Profile, 3> profiles;
};

Fits fit_whole_and_halves(const Testbed& testbed, const Measurements& all, const Profile& start,
                          unsigned jobs) {
  const auto folds = folds_of(all);
  Fits fits;
  for (std::size_t fold = 0; fold < fits.rows.size(); ++fold) {
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (folds[i] != fold) fits.rows[fold].push_back(all[i]);
    }
  }
  // The whole takes as long as both halves, so it starts first.
  backends::run_side_by_side(
      fits.profiles.size(), jobs,
      [&](std::size_t turn) { return to_json(fit(testbed, fits.rows[Fits::whole - turn], start)); },
      [&](std::size_t turn, const backends::ChildProcess& child) {
        if (!child.succeeded()) throw std::runtime_error("the fit " + child.describe_end());
        fits.profiles[Fits::whole - turn] = scenarios::parse_profile(child.output(), "the fitted profile");
      });
  return fits;
}

std::vector<Calibration::Row> rows_of(const Testbed& testbed, const Fits& fits, const Measurements& unseen) {
  const Measurements& all = fits.rows[Fits::whole];
  const Profile& profile = fits.profiles[Fits::whole];
  Profile physical = profile;
  physical.costs = {};

  const auto folds = folds_of(all);
  std::vector<Calibration::Row> rows;
  for (std::size_t i = 0; i < all.size(); ++i) {
    auto& row = rows.emplace_back(
        Calibration::Row{all[i], testbed.predict(physical, all[i]), testbed.predict(profile, all[i])});
    if (!folds[i]) continue;
    row.unseen = testbed.predict(fits.profiles[*folds[i]], all[i]);
    row.interpolated = by_interpolation(fits.rows[*folds[i]], all[i]);
  }
  for (const Measurement& each : condensed(unseen))
    rows.push_back({.measured = each,
                    .unseen = testbed.predict(profile, each),
                    .interpolated = by_interpolation(all, each)});
  return rows;
}

} // namespace

Profile fit(const Testbed& testbed, const Measurements& measurements, Profile start) {
  const Measurements all = condensed(measurements);
  const std::optional<Variant> reliable = reliable_variant(all);
  const Measurements steady =
      those_of(all, [](const Measurement& each) { return each.variant != Variant::first_message; });
  const Measurements plain =
      those_of(steady, [&](const Measurement& each) { return each.variant != reliable; });

  start.kind = testbed.rail().kind;
  start.latency = testbed.rail().latency;
  start.bandwidth = link_bandwidth(steady, testbed.rail().bandwidth);
  fit_hosts_and_link(testbed, plain, start);
  fit_residual(testbed, plain, start);
  if (reliable) {
    const Measurements checked =
        those_of(steady, [&](const Measurement& each) { return each.variant == reliable; });
    fit_reliability(testbed, checked, start);
    fit_checksum_residual(testbed, checked, start);
  }
  fit_first_messages(testbed, series_of(all, Variant::first_message, OsuTest::latency), start);
  return start;
}

Calibrated calibrate(const Testbed& testbed, CalibrationInput input, unsigned jobs) {
  if (input.measured.are_of_bare_adapter && input.measured.are_of_mpi)
    throw InputError(
        "--osu: perftest has no MPI under it, so its files do not fit with an MPI's; give one kind");
  const Measurements all = condensed(input.measured.rows);
  const Measurements latencies = series_of(all, Variant::as_stated, OsuTest::latency);
  const double bandwidth = link_bandwidth(all, testbed.rail().bandwidth);
  const std::uint32_t assumed = testbed.rail().protocol.eager_limit;
  if (const std::uint32_t found = eager_limit_in(latencies, bandwidth, assumed);
      input.finds_eager_limit && found != assumed)
    input.start.eager_limit = found;

  const Fits fits = fit_whole_and_halves(testbed, all, input.start, jobs);
  Profile profile = fits.profiles[Fits::whole];
  // The fit had to do without a rendezvous, which a protocol on that adapter still has.
  if (input.measured.are_of_bare_adapter) profile.eager_limit.reset();

  Calibration report{.source = profile.source,
                     .kind = std::string(name_of(profile.kind)),
                     .latency = profile.latency,
                     .bandwidth = profile.bandwidth,
                     .steps = steps_in(latencies, bandwidth),
                     .eager_limit = profile.eager_limit,
                     .rows = rows_of(testbed, fits, input.unseen),
                     .notes = input.measured.notes};
  if (profile.eager_limit.value_or(assumed) != assumed)
    report.notes.push_back(
        fmt::format("the latencies show an eager limit of {}, and not {}, so the profile sets that",
                    reports::format_size(std::uint64_t{*profile.eager_limit}),
                    reports::format_size(std::uint64_t{assumed})));
  if (input.measured.are_of_bare_adapter)
    report.notes.emplace_back(
        "perftest measures the bare adapter, so the profile lacks the time that an MPI spends on a message, "
        "and a run adds a rendezvous above its eager limit, which these rows do not have");
  list_parameters(profile, all, report);
  add_notes(all, report);
  return {profile, report};
}

} // namespace twinrail::studies
