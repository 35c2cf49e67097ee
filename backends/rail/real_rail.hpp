#pragma once

#include "backends/host/devices.hpp"
#include "backends/launch/job_board.hpp"
#include "backends/rail/rail_settings.hpp"

namespace twinrail::backends {

/// What a rank opens a real rail with.
struct RailConfig {
  core::Rank rank = 0;
  core::RailIndex index = 0;
  core::RailNeeds needs;
  /// What the scheduler is told, so that it divides traffic as the scenario intends.
  core::Time latency{};
  double bandwidth = 0;
  std::function<bool(core::Rank)> reaches = [](core::Rank /*peer*/) { return true; };
  RailSettings settings;
  /// Only SCTP takes more than one.
  std::vector<DeviceWish> devices{1};
  DefaultDevice default_device;
};

struct NetworkCounters {
  std::uint64_t connections = 0;
  std::uint64_t refused = 0;
  std::uint64_t registrations = 0;
  std::uint64_t registration_failures = 0;
  std::uint64_t uncached_registrations = 0; ///< Since the kernel would not tell when memory is unmapped.
  std::uint64_t refused_endpoints = 0;      ///< By a libfabric provider.
};

/// How an idle rank may rest, as far as one rail is concerned.
enum class Rest : std::uint8_t {
  none,  ///< There is news already.
  doze,  ///< News may come without waking it.
  sleep, ///< The doorbell or a descriptor will wake it.
};

/// A rail between processes: what their driver needs beyond core::Rail, and the news of ranks that die.
class RealRail : public core::Rail {
public:
  /// Grows whenever a poll finds something, so that a caller can tell when it is idle.
  std::uint64_t activity() const { return activity_; }
  virtual Rest prepare_to_rest(std::vector<pollfd>& wake_on) = 0;

  /// Once all ranks have published theirs. Throws Unavailable if one of them cannot be reached from here.
  virtual void check_addresses() const {}

  /// The process is about to end without running destructors. Removes what the kernel would not.
  virtual void before_exit() {}

  /// Those in use. A `problem` here is one that the rail can live with.
  virtual std::vector<Device> devices() const { return {}; }
  virtual NetworkCounters counters() const { return {}; }

protected:
  RealRail(const JobBoard& board, RailConfig config)
      : board_(board), config_(std::move(config)), is_known_(static_cast<std::size_t>(board.ranks())) {}

  const JobBoard& board() const { return board_; }
  const RailConfig& config() const { return config_; }
  void note_activity() { ++activity_; }

  /// For `connect`: false if the rail does not lead there.
  bool get_to_know(core::Rank peer);
  bool is_reported_dead(core::Rank peer) const {
    return board_.seat(peer).dead && !is_known_[static_cast<std::size_t>(peer)];
  }

  /// Reports deaths only after a poll that found nothing, so that what a rank sent comes before its death.
  void poll_then_report_deaths(core::RailListener& listener, auto poll) {
    const std::uint32_t deaths = board_.deaths();
    const std::uint64_t activity_before = activity_;
    poll();
    if (deaths != deaths_reported_ && activity_ == activity_before) report_deaths(deaths, listener);
  }

private:
  void report_deaths(std::uint32_t deaths, core::RailListener& listener);

  const JobBoard& board_;
  RailConfig config_;
  std::vector<bool> is_known_;
  std::uint32_t deaths_reported_ = 0;
  std::uint64_t activity_ = 0;
};

} // namespace twinrail::backends
