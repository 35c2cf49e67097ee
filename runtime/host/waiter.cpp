#include "runtime/host/waiter.hpp"

#include <thread>

namespace twinrail::runtime {

void Waiter::add(Source& source) {
  sources_.push_back(&source);
  note_activity();
}

bool Waiter::step(core::Time now) {
  std::uint64_t activity = 0;
  for (Source* source : sources_) activity += source->serve();
  if (activity != last_activity_) {
    last_activity_ = activity;
    idle_since_ = now;
    if (std::exchange(about_to_sleep_, false) && sleeper_ != nullptr) sleeper_->cancel();
  }
  if (now - idle_since_ <= spin_) return false;
  if (std::exchange(about_to_sleep_, true)) return sleep(now - idle_since_);
  // One more round of polling follows, for a frame whose sender saw no sleeper and so did not ring.
  if (sleeper_ != nullptr) sleeper_->prepare();
  return false;
}

bool Waiter::sleep(core::Time idle_for) {
  Sleep sleep;
  for (Source* source : sources_) source->prepare_to_sleep(sleep);
  if (sleep.rest == backends::Rest::none) return false;
  if (sleep.rest == backends::Rest::doze) {
    // Nothing may wake the process, so it sleeps for a small part of the time that it has been idle.
    constexpr core::Time shortest_doze = std::chrono::microseconds(50);
    constexpr int dozes_in_idle_time = 8;
    sleep.at_most = std::min(sleep.at_most, std::max(idle_for / dozes_in_idle_time, shortest_doze));
  }
  sleeper_ != nullptr ? sleeper_->sleep(sleep.at_most, std::move(sleep.wake_on))
                      : std::this_thread::sleep_for(sleep.at_most);
  about_to_sleep_ = false;
  return true;
}

} // namespace twinrail::runtime
