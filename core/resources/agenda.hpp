#pragma once

#include <utility>
#include <vector>

#include "core/containers/intrusive_list.hpp"
#include "core/fingerprint.hpp"
#include "core/types.hpp"

namespace twinrail::core {

class Channel;

/// Which channels need attention: now, when a buffer comes back, or at some time.
class Agenda {
public:
  class Entry {
  public:
    explicit Entry(Channel& owner) : owner_(owner) {}

    Rank peer() const { return peer_; }
    /// An alarm that is set stays so, and goes off needlessly.
    void set_peer(Rank peer) { peer_ = peer; }
    bool is_ready() const { return ready_hook_.is_linked(); }
    bool waits_for_pool() const { return pool_hook_.is_linked(); }
    Time alarm_at() const { return alarm_at_; }

  private:
    friend Agenda;
    static constexpr std::uint32_t unnumbered = UINT32_MAX;

    Channel& owner_;
    Rank peer_ = 0;
    std::uint32_t number_ = unnumbered;
    Time alarm_at_ = never;
    std::uint8_t pool_class_ = 0; ///< The width in bits of the number of frames that it holds.

    ListHook<Entry> ready_hook_;
    ListHook<Entry> pool_hook_;
    ListHook<Entry> ack_hook_;
  };

  bool has_work() const { return !ready_.empty() || pool_classes_in_use_ != 0; }

  void mark_ready(Entry& entry) {
    if (!entry.is_ready()) ready_.push_back(entry);
  }
  Channel* take_ready() { return owner_of(ready_.pop_front()); }

  /// For a channel that holds `frames_held` of the pool's frames. False if it was waiting already.
  [[gnu::noinline]] bool wait_for_pool(Entry& entry, std::uint32_t frames_held);
  /// One of the waiters that hold the fewest frames, within a factor of two. If the pool has no room for this
  /// one, the others hold frames too, and can wait for the next that comes back.
  Channel* first_pool_waiter() const;
  [[gnu::noinline]] void stop_waiting_for_pool(Entry& entry);

  /// A channel stays on this list until it is taken, even if its acks have left meanwhile.
  void note_delayed_ack(Entry& entry) {
    if (!entry.ack_hook_.is_linked()) delaying_acks_.push_back(entry);
  }
  bool has_delayed_acks() const { return !delaying_acks_.empty(); }
  Channel* take_delaying_acks() { return owner_of(delaying_acks_.pop_front()); }

  /// An alarm only ever moves earlier. One that goes off needlessly is cheaper than moving it for each ack.
  void wake_by(Entry& entry, Time deadline) {
    if (deadline < entry.alarm_at_) set_alarm(entry, deadline);
  }
  Time next_alarm() const { return next_alarm_; }
  Channel* take_due(Time now) { return now < next_alarm_ ? nullptr : &pop_alarm(); }

  /// Without the alarms. A channel's own timers say which of those matter.
  void add_to(Fingerprint& fingerprint) const {
    for (const auto& waiters : pool_waiters_)
      waiters.for_each([&](const Entry& entry) { fingerprint.add(entry.peer_, entry.pool_class_); });
  }

private:
  struct Alarm {
    Time at{};
    Rank peer = 0;
    std::uint32_t entry = 0;

    bool operator<(const Alarm& other) const { return at != other.at ? at < other.at : peer < other.peer; }
  };

  static Channel* owner_of(Entry* entry) { return entry != nullptr ? &entry->owner_ : nullptr; }
  [[gnu::noinline]] void set_alarm(Entry& entry, Time deadline);
  [[gnu::noinline]] Channel& pop_alarm();
  void raise(const Alarm& alarm, std::size_t hole);
  void place(const Alarm& alarm, std::size_t position);

  IntrusiveList<Entry, &Entry::ready_hook_> ready_;
  IntrusiveList<Entry, &Entry::ack_hook_> delaying_acks_;
  std::vector<IntrusiveList<Entry, &Entry::pool_hook_>> pool_waiters_; ///< By class.
  std::uint64_t pool_classes_in_use_ = 0;                              ///< A bit for each.
  // A heap in arrays of its own: with many peers, their channels are not in the cache.
  std::vector<Alarm> alarms_;
  std::vector<Entry*> entries_;
  std::vector<std::uint32_t> positions_; ///< In the heap, by entry.
  Time next_alarm_ = never;
};

} // namespace twinrail::core
