#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "backends/posix/unmap_monitor.hpp"
#include "backends/verbs/device_port.hpp"
#include "backends/verbs/remote_key.hpp"

namespace twinrail::backends::verbs {

/// Deregistered when its last holder lets go.
using Registration = std::shared_ptr<ibv_mr>;

/// Registers users' memory, once for each message. A registration is kept for later messages only if it
/// cannot go stale unnoticed: the memory's owner has promised to say when it is freed, or the kernel will.
class Registrations {
public:
  explicit Registrations(const DevicePort& port) : port_(port) {}

  void on_allocated(core::Bytes memory) { promised_.emplace(Range::of(memory).start, Range::of(memory)); }
  void on_freeing(core::Bytes memory);

  // A message's memory stays mapped between these two calls.
  void begin_message(core::Bytes message);
  void end_message(core::Bytes message) { end_message(Range::of(message)); }
  /// For this end of a transfer; null if it cannot be had. With Access::write the adapter may write there.
  Registration for_transfer(core::Bytes part, core::Access access);

  /// Each exposure has a registration to itself, or revoking one would end the others.
  core::Key expose(core::Bytes message, core::Access access);
  void revoke(core::Key key);
  void release(core::Key key) { end_message(exposures_.extract(key).mapped().message); }

  /// Unpins what has been unmapped.
  void drop_stale();
  void add_to(NetworkCounters& counters) const;

private:
  using Range = UnmapMonitor::Range;

  struct Region {
    Range range;
    unsigned flags = 0;
    Registration registration;
    RemoteKey key;
  };

  struct Message {
    Range range;
    std::array<std::optional<Registration>, 2> by_access; ///< Null if it could not be had.
  };

  struct Exposure {
    Range message;
    Registration registration;
  };

  void end_message(Range range);
  Region region_for(Range range, unsigned flags);
  std::optional<Region> find_cached(Range range, unsigned flags);
  Region make(Range range, unsigned flags);
  bool is_promised(Range range) const;
  UnmapMonitor* monitor();
  void drop_overlapping(Range range);

  const DevicePort& port_;
  // These two are by their start.
  std::map<std::uintptr_t, Range> promised_;
  std::multimap<std::uintptr_t, Message> messages_;
  std::unordered_map<core::Key, Exposure> exposures_;
  std::vector<Region> cached_; ///< The latest to be used comes last.

  std::optional<std::shared_ptr<UnmapMonitor>>
      monitor_; ///< It is started for the first memory that needs it.
  std::uint64_t changes_seen_ = 0;
  std::uint64_t revokes_ = 0;
  std::uint64_t made_ = 0;
  std::uint64_t failures_ = 0;
  std::uint64_t unwatched_ = 0;
};

} // namespace twinrail::backends::verbs
