#pragma once

#include <map>
#include <set>

#include "core/containers/flat_map.hpp"
#include "core/containers/intrusive_list.hpp"
#include "core/parameters.hpp"
#include "runtime/checker/rank_result.hpp"

namespace twinrail::runtime {

constexpr bool got_message(const core::Status& status) {
  return status.error == core::Error::none || status.error == core::Error::truncated;
}

/// Checks, from outside the core, what one rank is given: the message it asked for, once, in order, with
/// each byte written once and intact. It also keeps the tallies that are compared across ranks at the end.
class Checker {
public:
  struct Island {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
  };

  /// One receive, from its post until all receives posted before it have completed. It is the caller's.
  struct Receive {
    core::ListHook<Receive> hook;
    core::Envelope wanted;
    core::WideTag ignore = 0;
    std::uint64_t room = 0;
    // For the caller to set, once it has completed.
    core::Status status;
    std::uint64_t message_id = 0;
    /// The bytes written so far: all before `filled`, and these islands, in order and not touching.
    std::uint64_t filled = 0;
    std::unique_ptr<std::vector<Island>> islands; ///< Made for the first, and then reused.
    bool has_islands = false;
    bool is_checked = false;

    /// With the bytes that have been placed in `buffer`.
    void add_to(core::Fingerprint& fingerprint, const std::byte* buffer) const;
  };

  /// Where all tags are plain, an any-tag receive must take the very next message, which is quicker to see.
  Checker(core::Rank self, const core::Parameters& parameters, bool has_only_plain_tags = true)
      : self_(self), parameters_(parameters), has_only_plain_tags_(has_only_plain_tags) {}

  /// Returns the message's id, which its receiver will arrive at too.
  std::uint64_t on_send(const core::Envelope& to, std::uint64_t size);
  std::uint64_t id_of(const core::Status& received) const;

  void on_posted(Receive& receive, const core::Envelope& wanted, std::uint64_t room,
                 core::WideTag ignore = 0);
  void on_placed(Receive& receive, std::uint64_t offset, std::uint64_t length) {
    if (offset == receive.filled && !receive.has_islands) {
      receive.filled += length;
    } else {
      place_out_of_turn(receive, offset, length);
    }
  }
  /// `buffer` is null if the bytes are not to be checked. Says whether the checker is done with the receive.
  bool on_received(Receive& receive, const std::byte* buffer, bool in_digest);
  /// The next of those that it had to keep and is now done with, or null.
  Receive* take_settled();

  // For messages whose bytes follow no pattern, and are compared by their sums at the end.
  void on_contents_sent(core::Rank to, std::uint64_t message_id, core::Bytes contents);
  [[gnu::noinline]] void on_contents_received(const Receive& receive, const std::byte* buffer);

  void fill(RankResult& rank_result) const;
  void add_to(core::Fingerprint& fingerprint) const;

private:
  /// The messages between this rank and a peer that must keep their order.
  struct Stream {
    Tally tally;
    /// All before it have been sent, or received.
    std::uint64_t next = 0;
    /// What receives have taken out of turn: the ordinals, and the highest for each set of ignored bits and
    /// each value of the other bits.
    struct Ahead {
      std::set<std::uint64_t> ordinals;
      std::map<core::WideTag, std::map<core::WideTag, std::uint64_t>> highest;
    };
    std::unique_ptr<Ahead> ahead;
  };

  [[gnu::noinline]] void place_out_of_turn(Receive& receive, std::uint64_t offset, std::uint64_t length);
  [[gnu::noinline]] void check_contents(Receive& receive, const std::byte* buffer);
  [[gnu::noinline]] void check_order(const Receive& receive);
  ContentSums& content_sums(core::Rank peer, std::uint64_t message_id);
  void complain(const core::Status& message, std::string_view what);

  core::Rank self_;
  const core::Parameters& parameters_;
  bool has_only_plain_tags_;
  core::FlatMap<core::Envelope, Stream> outgoing_;
  core::FlatMap<core::Envelope, Stream> incoming_;
  core::FlatMap<std::uint64_t, ContentSums> contents_;

  core::IntrusiveList<Receive> in_posting_order_;
  std::set<core::Rank> failed_peers_;
  std::uint64_t digest_ = 0;
  Findings violations_;
};

} // namespace twinrail::runtime
