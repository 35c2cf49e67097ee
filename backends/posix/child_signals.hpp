#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <tuple>

#include "backends/posix/descriptor.hpp"

namespace twinrail::backends {

/// For a process that must outlive its children, to report on them or to clean up. It blocks the signals that
/// end a job, and makes a descriptor readable when a child ends.
class ChildSignals {
public:
  ChildSignals() {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    signals_ = Descriptor(signalfd(-1, &blocked, SFD_NONBLOCK | SFD_CLOEXEC));
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&blocked, signal);
    sigprocmask(SIG_BLOCK, &blocked, &before_);
    // Where it is ignored, no child can be waited for.
    std::ignore = std::signal(SIGCHLD, SIG_DFL);
  }

  int descriptor() const { return signals_.number(); }
  void clear() const {
    for (signalfd_siginfo taken; read(descriptor(), &taken, sizeof(taken)) > 0;) {}
  }
  /// In a child, before it runs another program.
  void restore() const { sigprocmask(SIG_SETMASK, &before_, nullptr); }

private:
  sigset_t before_{};
  Descriptor signals_;
};

} // namespace twinrail::backends
