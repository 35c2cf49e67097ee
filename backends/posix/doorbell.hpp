#pragma once

#include <poll.h>

#include <atomic>
#include <csignal>
#include <vector>

#include "backends/posix/descriptor.hpp"
#include "core/types.hpp"

namespace twinrail::backends {

/// In shared memory: lets an idle rank sleep until another process of its node has news for it.
///
/// Ringing takes no fence, which would cost a sender more than the rest of a small send. So a sleeper
/// calls `prepare`, polls a little longer for stores that were on their way, and never sleeps unbounded.
class Doorbell {
public:
  void ring() {
    if (sleeper_.load(std::memory_order_relaxed) != 0) wake();
  }

private:
  friend class Sleeper;
  void wake();

  std::atomic<pid_t> sleeper_;
};

/// The process behind a doorbell. It is rung by a signal and not a futex, so that one sleep can wait for
/// sockets and adapters too. Make it before any thread, or that thread could take the signal.
class Sleeper {
public:
  explicit Sleeper(Doorbell& doorbell);
  /// For a program that is about to be run, and may start threads before it makes its sleeper.
  static sigset_t block_signal();

  void prepare() const { doorbell_.sleeper_.store(pid_); }
  void cancel() const { doorbell_.sleeper_.store(0, std::memory_order_relaxed); }
  void sleep(core::Time at_most, std::vector<pollfd> or_until = {}) const;

private:
  Doorbell& doorbell_;
  pid_t pid_;
  Descriptor signals_;
};

} // namespace twinrail::backends
