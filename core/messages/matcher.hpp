#pragma once

#include "core/containers/flat_map.hpp"
#include "core/messages/requests.hpp"

namespace twinrail::core {

/// What a first frame says about its message.
struct Announcement {
  Envelope envelope;
  std::uint64_t length = 0;
  std::uint64_t ordinal = 0;
  std::uint64_t immediate = 0;
  Bytes first_bytes;
  Peer* source = nullptr; ///< Null for a send to self.
  bool is_eager = false;
  // Of any other:
  bool is_share_used_up = false; ///< The sender has held its first bytes back.
  std::uint32_t send_handle = 0; ///< The request that waits to be matched.
  Sequence frame_number = 0;
};

/// A message that is held until its turn comes or a receive wants it.
struct Arrival {
  std::uint32_t index = 0;
  Announcement message;
  PayloadCopy copy;
  ListHook<Arrival> hook;

  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(message.envelope, message.length, message.ordinal, message.immediate, message.first_bytes,
                    message.is_eager, message.send_handle, message.frame_number);
  }
};

/// A queue for each envelope, wildcards included. An emptied queue stays, as its envelope is likely to come
/// again, until the table has doubled and is swept.
template <class Item> class QueuesByEnvelope {
public:
  /// Null if the queue is empty.
  IntrusiveList<Item>* find(const Envelope& key) {
    IntrusiveList<Item>* queue = queues_.find(key);
    return queue != nullptr && !queue->empty() ? queue : nullptr;
  }

  void push(const Envelope& key, Item& item) {
    if (queues_.size() >= sweep_at_) sweep();
    queues_[key].push_back(item);
  }

private:
  static constexpr std::size_t least_sweep = 16;

  [[gnu::noinline]] void sweep() {
    queues_.erase_if([](const IntrusiveList<Item>& queue) { return queue.empty(); });
    sweep_at_ = std::max({least_sweep, 2 * queues_.size(), sweep_at_});
  }

  FlatMap<Envelope, IntrusiveList<Item>> queues_;
  std::size_t sweep_at_ = least_sweep;
};

/// MPI's matching rule: a message takes the earliest-posted receive that fits, and a receive the
/// earliest-arrived message. It takes one lookup for each class of wildcard in use, however many receives or
/// messages wait. An MPI uses half a dozen classes.
class Matcher {
public:
  void post(ReceiveRequest& receive);
  void withdraw(ReceiveRequest& receive);
  /// Removes and returns the receive or probe that a message with this envelope matches.
  ReceiveRequest* take_receive(const Envelope& message);

  void hold(Arrival& arrival);
  void remove(Arrival& arrival);
  /// The held message that a receive would match.
  Arrival* find_arrival(const Envelope& wanted, WideTag ignore) {
    return arrivals_.empty() ? nullptr : look_up(wanted, ignore);
  }

  void for_each_arrival(auto visit) const { arrivals_.for_each(visit); }

private:
  struct Entry {
    Arrival* arrival = nullptr;
    ListHook<Entry> hook;
  };

  /// The receives that leave the same parts of an envelope open, and the held messages as those see them.
  struct WildcardClass {
    /// The one key in this class that fits the message.
    Envelope key_of(const Envelope& message) const {
      return {takes_any_source ? any_source : message.peer, TagFilter(message.tag, ignore).bits,
              message.context};
    }
    void index(Arrival& arrival);

    bool takes_any_source = false;
    WideTag ignore = 0;
    QueuesByEnvelope<ReceiveRequest> posted;
    QueuesByEnvelope<Entry> held;
    std::vector<std::unique_ptr<Entry>> entries; ///< By the arrival's index.
    /// Arrivals are indexed only once a receive of the class has looked among them.
    bool is_indexed = false;
  };

  static bool is_exact(const Envelope& wanted, WideTag ignore) {
    return wanted.peer != any_source && wanted.tag != any_tag && ignore == 0;
  }
  [[gnu::noinline]] WildcardClass& class_of(const Envelope& wanted, WideTag ignore);
  [[gnu::noinline]] ReceiveRequest* take_among_wildcards(Envelope message);
  [[gnu::noinline]] Arrival* look_up(const Envelope& wanted, WideTag ignore);
  void for_each_class(auto visit) {
    visit(exact_);
    for (const auto& each : wildcards_) visit(*each);
  }

  WildcardClass exact_;
  std::vector<std::unique_ptr<WildcardClass>> wildcards_;
  IntrusiveList<Arrival> arrivals_;
  std::uint64_t postings_ = 0;
  std::size_t wildcards_posted_ = 0;
};

} // namespace twinrail::core
