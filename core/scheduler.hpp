#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/types.hpp"

namespace twinrail::core {

/// One rail that could carry the next fragment to a peer.
struct RailOption {
  RailIndex rail = 0;
  double bandwidth = 0;            ///< As declared, in bytes per second.
  std::uint32_t fragment_size = 0; ///< How large the fragment would be on this rail.
  /// Given to this rail since the set of usable rails last changed.
  std::uint64_t assigned_bytes = 0;
  std::uint64_t assigned_fragments = 0;
  std::uint64_t bytes_in_flight = 0;
  double measured_rate = 0; ///< From recent acks; the declared bandwidth until there are some.
};

/// Chooses the rail for each fragment of a large message.
class Scheduler {
public:
  virtual ~Scheduler() = default;

  /// Returns an index into `options`, which has at least two. If that rail has no room the fragment
  /// waits and the question is asked again, so choosing is not sending.
  virtual std::size_t choose(Rank peer, std::span<const RailOption> options) = 0;
};

class SchedulerRegistry {
public:
  using Factory = std::function<std::unique_ptr<Scheduler>()>;

  /// Starts with the built-in schedulers.
  SchedulerRegistry();

  void add(const std::string& name, Factory factory) { factories_[name] = std::move(factory); }
  std::unique_ptr<Scheduler> make(const std::string& name) const { return factories_.at(name)(); }
  std::vector<std::string> names() const;

private:
  std::map<std::string, Factory> factories_;
};

} // namespace twinrail::core
