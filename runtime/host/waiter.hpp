#pragma once

#include "backends/rail/real_rail.hpp"

namespace twinrail::runtime {

/// How a real process passes the time while it waits, whether for its job or for its connections. It spins
/// while there is traffic and for a short while after, and then sleeps.
class Waiter {
public:
  /// The limits that the sources put on one sleep.
  struct Sleep {
    backends::Rest rest = backends::Rest::sleep;
    core::Time at_most = std::chrono::milliseconds(10);
    std::vector<pollfd> wake_on;
  };

  class Source {
  public:
    virtual ~Source() = default;

    /// Does any work that is due. Returns a count that changes whenever something has happened.
    virtual std::uint64_t serve() = 0;
    virtual void prepare_to_sleep(Sleep& sleep) = 0;
  };

  /// Waking from a sleep costs tens of microseconds, so a process with a core of its own first spins for this
  /// long.
  static constexpr core::Time usual_spin = std::chrono::microseconds(200);

  /// A process that is no rank of a job has no `sleeper`, and is woken only by the clock.
  Waiter(const backends::Sleeper* sleeper, core::Time spin) : sleeper_(sleeper), spin_(spin) {}

  void add(Source& source);
  void remove(Source& source) { std::erase(sources_, &source); }
  std::size_t sources() const { return sources_.size(); }
  core::Time spin() const { return spin_; }

  /// Serves each source, and sleeps if all have been idle for long enough. Says whether it slept.
  bool step(core::Time now);
  /// The next step starts to spin afresh.
  void note_activity() { last_activity_.reset(); }

private:
  bool sleep(core::Time idle_for);

  const backends::Sleeper* sleeper_;
  core::Time spin_;
  std::vector<Source*> sources_;
  std::optional<std::uint64_t> last_activity_;
  core::Time idle_since_{};
  bool about_to_sleep_ = false;
};

} // namespace twinrail::runtime
