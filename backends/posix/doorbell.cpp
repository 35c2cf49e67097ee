#include "backends/posix/doorbell.hpp"

#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>
#include <system_error>
#include <tuple>

namespace twinrail::backends {
namespace {

// Ignored by default, so it harms no process that has been given a dead rank's id.
constexpr int bell = SIGURG;

} // namespace

void Doorbell::wake() {
  if (const pid_t sleeper = sleeper_.exchange(0); sleeper != 0) kill(sleeper, bell);
}

sigset_t Sleeper::block_signal() {
  sigset_t only_bell;
  sigemptyset(&only_bell);
  sigaddset(&only_bell, bell);
  pthread_sigmask(SIG_BLOCK, &only_bell, nullptr);
  return only_bell;
}

Sleeper::Sleeper(Doorbell& doorbell) : doorbell_(doorbell), pid_(getpid()) {
  const sigset_t only_bell = block_signal();
  signals_ = Descriptor(signalfd(-1, &only_bell, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals_.is_open()) throw std::system_error(errno, std::generic_category(), "cannot wait for signals");
}

void Sleeper::sleep(core::Time at_most, std::vector<pollfd> or_until) const {
  const auto nanoseconds =
      std::chrono::ceil<std::chrono::nanoseconds>(std::max(at_most, core::Time::zero())).count();
  const timespec timeout{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
  or_until.push_back({signals_.number(), POLLIN, 0});
  ppoll(or_until.data(), or_until.size(), &timeout, nullptr);
  cancel();
  signalfd_siginfo rung;
  if (or_until.back().revents != 0) std::ignore = read(signals_.number(), &rung, sizeof(rung));
}

} // namespace twinrail::backends
