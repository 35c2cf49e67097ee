// Each parameter is made as costly as it can be without any run being simulated slower than it was measured.
// So none of them claims more than the data shows, and what is left is a residual that only adds.

#include "core/wire.hpp"
#include "studies/calibrate/fit.hpp"

namespace twinrail::studies {
namespace {

using reports::Measurement;
using reports::OsuTest;
using reports::Variant;
using scenarios::Profile;

/// Below this size the cost of the bytes is lost in that of the message.
constexpr std::uint64_t least_size_for_rates = 512;

/// Of each test in each variant, the row with the least time.
Measurements fastest_rows(const Measurements& measurements) {
  std::map<std::pair<Variant, OsuTest>, Measurement> fastest;
  for (const Measurement& each : measurements) {
    Measurement& best = fastest.try_emplace({each.variant, each.test}, each).first->second;
    if (seconds_per_message(each) < seconds_per_message(best)) best = each;
  }
  Measurements rows;
  for (const auto& [run, row] : fastest) rows.push_back(row);
  return rows;
}

/// Three digits of it. Nothing stands for no cost.
std::optional<double> bandwidth_of(double seconds_per_byte) {
  if (seconds_per_byte < 1e-14) return std::nullopt;
  const double unit = std::pow(10, std::floor(std::log10(1 / seconds_per_byte)) - 2);
  return std::max(1e3, std::ceil(1 / seconds_per_byte / unit) * unit);
}

class Envelope {
public:
  Envelope(const Testbed& testbed, const Profile& profile) : testbed_(testbed), profile_(profile) {}

  /// `set` writes a time into the profile.
  void raise_time(const Measurements& rows, const std::function<void(core::Time)>& set) const {
    raise(rows, seconds_per_message, [&](double seconds) { set(tenths_of_nanoseconds(seconds)); });
  }

  void lower_bandwidth(const Measurements& rows, std::optional<double>& bandwidth) const {
    raise(
        rows, [](const Measurement& row) { return seconds_per_message(row) / static_cast<double>(row.size); },
        [&](double seconds_per_byte) { bandwidth = bandwidth_of(seconds_per_byte); });
  }

private:
  void raise(const Measurements& rows, const std::function<double(const Measurement&)>& bound_from,
             const std::function<void(double)>& set) const {
    constexpr double slack = 0.003;
    constexpr int halvings = 9;
    set(0);
    // Each row can only lower what those before it allow, so most take one simulation.
    double cost = rows.empty() ? 0 : 2 * bound_from(*std::ranges::min_element(rows, {}, bound_from));
    for (const Measurement& row : rows) {
      const auto error_at = [&](double value) {
        set(value);
        return testbed_.error_in(profile_, row);
      };
      if (cost == 0 || error_at(cost) <= slack) continue;
      const double allowed = std::max(0.0, error_at(0)) + slack;
      double too_much = std::exchange(cost, 0);
      for (int step = 0; step < halvings; ++step) {
        const double middle = (cost + too_much) / 2;
        (error_at(middle) <= allowed ? cost : too_much) = middle;
      }
    }
    // Less than this could come from rounding in the measurements.
    constexpr double least_share = 0.01;
    const bool shows = std::ranges::any_of(
        rows, [&](const Measurement& row) { return cost > least_share * bound_from(row); });
    set(shows ? cost : 0);
  }

  const Testbed& testbed_;
  const Profile& profile_;
};

/// A stream pauses between its windows, so the link is a little faster than the fastest of them.
void allow_for_pauses(const Testbed& testbed, const Measurements& measurements, Profile& profile) {
  constexpr double most = 0.01;
  const Measurements streams = those_of(measurements, [](const Measurement& each) {
    return each.test == OsuTest::bandwidth && each.size >= large_message;
  });
  double mean_error = 0;
  for (const Measurement& stream : streams)
    mean_error += testbed.error_in(profile, stream) / static_cast<double>(streams.size());
  profile.bandwidth = std::ceil(profile.bandwidth * (1 + std::clamp(mean_error, 0.0, most)) / 1e3) * 1e3;
}

} // namespace

void fit_hosts_and_link(const Testbed& testbed, const Measurements& measurements, Profile& profile) {
  const Envelope envelope(testbed, profile);
  const std::uint32_t eager_limit = testbed.limits_under(profile).eager_limit;
  const Measurements eager =
      those_of(measurements, [&](const Measurement& each) { return each.size <= eager_limit; });
  const Measurements fastest = fastest_rows(eager);

  // The link has what the overheads leave of the least latency.
  constexpr double header = sizeof(core::Prefix) + sizeof(core::EagerBody);
  const Measurements latencies = those_of(
      fastest_rows(measurements), [](const Measurement& each) { return each.test == OsuTest::latency; });
  const auto set_overheads = [&](core::Time overhead) {
    profile.send_overhead = profile.receive_overhead = overhead;
  };
  // Most of an overhead is spent above the protocol, where ack frames do not go.
  profile.ack_overhead = core::Time();
  // Only traffic in both directions tells time on the processor from a gap.
  envelope.raise_time(
      has_test(fastest, OsuTest::bibandwidth) ? fastest : Measurements(), [&](core::Time overhead) {
        set_overheads(overhead);
        if (latencies.empty()) return;
        const double least =
            seconds_per_message(*std::ranges::min_element(latencies, {}, seconds_per_message));
        profile.latency = std::chrono::floor<std::chrono::nanoseconds>(
            tenths_of_nanoseconds(least - header / profile.bandwidth - 2 * core::to_seconds(overhead)));
      });
  if (has_variant(fastest, Variant::ring_off)) {
    profile.ring_send_overhead = profile.ring_receive_overhead = profile.send_overhead;
    envelope.raise_time(
        those_of(fastest, [](const Measurement& each) { return each.variant == Variant::ring_off; }),
        set_overheads);
  }
  if (!has_test(eager, OsuTest::bandwidth)) return;

  const Measurements copied =
      those_of(eager, [](const Measurement& each) { return each.size >= least_size_for_rates; });
  envelope.lower_bandwidth(has_test(copied, OsuTest::bibandwidth) ? copied : with_duplex_rows(copied),
                           profile.copy_bandwidth);
  envelope.raise_time(has_test(fastest, OsuTest::bibandwidth) ? fastest : with_duplex_rows(fastest),
                      [&](core::Time gap) { profile.gap = gap; });
  allow_for_pauses(testbed, measurements, profile);
}

void fit_reliability(const Testbed& testbed, const Measurements& measurements, Profile& profile) {
  const Envelope envelope(testbed, profile);
  envelope.raise_time(fastest_rows(measurements),
                      [&](core::Time overhead) { profile.reliability_overhead = overhead; });
  // A checksum is much faster than a copy, so it shows only at larger sizes.
  envelope.lower_bandwidth(
      those_of(measurements, [](const Measurement& each) { return each.size >= 8 * least_size_for_rates; }),
      profile.checksum_bandwidth);
}

void fit_first_messages(const Testbed& testbed, const Measurements& measurements, Profile& profile) {
  const Envelope envelope(testbed, profile);
  if (measurements.empty()) return;
  envelope.raise_time({measurements.front()}, [&](core::Time time) { profile.connect_time = time; });
  if (measurements.size() > 1)
    envelope.lower_bandwidth({measurements.back()}, profile.registration_bandwidth);
}

} // namespace twinrail::studies
