#include "runtime/checker/checker.hpp"

#include <fmt/core.h>

#include "reports/tags.hpp"
#include "runtime/checker/payload_pattern.hpp"

namespace twinrail::runtime {
namespace {

using core::Envelope;
using core::mix;
using core::Rank;

// Digests are stored in users' scenarios, so these two hashes are part of the result format.

std::uint64_t message_id(Rank sender, Rank receiver, const Envelope& envelope, std::uint64_t ordinal) {
  // A linear hash is cheap, and this one is computed for every message while the run is timed.
  const std::uint64_t pair = (static_cast<std::uint64_t>(sender) << 40U) |
                             (static_cast<std::uint64_t>(receiver) << 16U) | envelope.context;
  return (pair + 1) * 0xd1342543de82ef95U + static_cast<std::uint64_t>(envelope.tag) * 0xaf251af3b0f025b5U +
         ordinal * 0xf1357aea2e62a9c5U;
}

std::uint64_t message_hash(std::uint64_t id, std::uint64_t size) { return mix(mix(id) + size); }

std::uint64_t contents_hash(std::uint64_t id, core::Bytes contents) {
  return mix(id + core::checksum(contents));
}

bool fits(const Checker::Receive& receive, const Envelope& got) {
  const Envelope& wanted = receive.wanted;
  return wanted.context == got.context && (wanted.peer == core::any_source || wanted.peer == got.peer) &&
         core::TagFilter(wanted.tag, receive.ignore).fits(got.tag);
}

} // namespace

void Checker::complain(const core::Status& message, std::string_view what) {
  violations_.add(fmt::format("Message {} from rank {} to rank {} (tag {}, context {}, {} bytes) {}.",
                              message.ordinal, message.envelope.peer, self_,
                              reports::program_tag(message.envelope.tag), message.envelope.context,
                              message.length, what));
}

std::uint64_t Checker::on_send(const Envelope& to, std::uint64_t size) {
  Stream& stream = outgoing_[parameters_.ordering_key(to)];
  const std::uint64_t id = message_id(self_, to.peer, to, stream.next++);
  stream.tally += {1, message_hash(id, size)};
  return id;
}

std::uint64_t Checker::id_of(const core::Status& received) const {
  return message_id(received.envelope.peer, self_, received.envelope, received.ordinal);
}

void Checker::on_posted(Receive& receive, const Envelope& wanted, std::uint64_t room, core::WideTag ignore) {
  receive.wanted = wanted;
  receive.ignore = ignore;
  receive.room = room;
  receive.is_checked = false;
  receive.filled = 0;
  in_posting_order_.push_back(receive);
}

void Checker::place_out_of_turn(Receive& receive, std::uint64_t offset, std::uint64_t length) {
  if (length == 0) return;
  if (!receive.islands) receive.islands = std::make_unique<std::vector<Island>>();
  auto& islands = *receive.islands;
  if (!receive.has_islands) islands.clear();
  const auto after = std::ranges::lower_bound(islands, offset, {}, &Island::start);
  std::uint64_t& free_from = after == islands.begin() ? receive.filled : std::prev(after)->end;
  if (offset < free_from || (after != islands.end() && after->start < offset + length)) {
    violations_.add(fmt::format("Rank {} was given bytes {} to {} of one message twice.", self_, offset,
                                offset + length - 1));
    return;
  }
  Island joined{offset, offset + length};
  const bool touches_next = after != islands.end() && after->start == joined.end;
  if (touches_next) joined.end = after->end;
  if (offset == free_from) {
    free_from = joined.end;
    if (touches_next) islands.erase(after);
  } else if (touches_next) {
    *after = joined;
  } else {
    islands.insert(after, joined);
  }
  receive.has_islands = !islands.empty();
}

// Receives complete in any order, but the rule of order is about that in which they were posted.
bool Checker::on_received(Receive& receive, const std::byte* buffer, bool in_digest) {
  const core::Status& status = receive.status;
  receive.is_checked = true;
  const bool is_oldest = in_posting_order_.front() == &receive;
  if (is_oldest) in_posting_order_.pop_front();
  bool is_next = false;
  if (got_message(status)) {
    Stream& stream = incoming_[parameters_.ordering_key(status.envelope)];
    const std::uint64_t hash = message_hash(receive.message_id, status.length);
    stream.tally += {1, hash};
    if (in_digest) digest_ += hash;
    is_next = is_oldest && status.ordinal == stream.next && !stream.ahead;
    if (is_next) ++stream.next;
  }
  const bool is_plainly_whole = status.error == core::Error::none && status.envelope == receive.wanted &&
                                receive.filled == status.length && status.length <= receive.room &&
                                !receive.has_islands;
  if (!is_plainly_whole || buffer != nullptr) check_contents(receive, buffer);
  if (is_oldest && !is_next) check_order(receive);
  return is_oldest;
}

Checker::Receive* Checker::take_settled() {
  if (in_posting_order_.empty() || !in_posting_order_.front()->is_checked) return nullptr;
  check_order(*in_posting_order_.front());
  return in_posting_order_.pop_front();
}

void Checker::check_contents(Receive& receive, const std::byte* buffer) {
  const core::Status& status = receive.status;
  const bool has_islands = std::exchange(receive.has_islands, false);
  if (!got_message(status)) return;
  const std::uint64_t due = std::min(status.length, receive.room);
  if (!fits(receive, status.envelope)) complain(status, "went to a receive that asked for another");
  if ((status.error == core::Error::truncated) != (due < status.length))
    complain(status, "has the wrong truncation status");
  if (receive.filled != due || has_islands) {
    complain(status, fmt::format("completed with {} of {} bytes in place", receive.filled, due));
  } else if (buffer != nullptr) {
    if (const auto offset = find_wrong_byte({buffer, due}, receive.message_id))
      complain(status, fmt::format("arrived with wrong bytes, from offset {}", *offset));
  }
}

void Checker::check_order(const Receive& receive) {
  const core::Status& status = receive.status;
  if (status.error == core::Error::cancelled) return;
  // A failed receive may have used up a message, which leaves a hole that is nobody's fault.
  if (!got_message(status)) failed_peers_.insert(status.envelope.peer);
  if (!failed_peers_.empty() && failed_peers_.contains(status.envelope.peer)) return;

  Stream& stream = incoming_[parameters_.ordering_key(status.envelope)];
  if (status.ordinal == stream.next && !stream.ahead) {
    ++stream.next;
    return;
  }
  if (!stream.ahead) stream.ahead = std::make_unique<Stream::Ahead>();
  auto& [ordinals, highest] = *stream.ahead;
  // The latest message that went to an earlier receive which this one would have fitted.
  std::uint64_t overtaker = 0;
  for (const auto& [ignore, by_bits] : highest) {
    if (const auto found = by_bits.find(status.envelope.tag & ~ignore); found != by_bits.end())
      overtaker = std::max(overtaker, found->second);
  }
  if (status.ordinal < stream.next || !ordinals.insert(status.ordinal).second) {
    complain(status, "was delivered twice");
  } else if (status.ordinal < overtaker) {
    complain(status, fmt::format("was overtaken by message {}", overtaker));
  } else if (has_only_plain_tags_ && receive.wanted.tag == core::any_tag && status.ordinal != stream.next) {
    complain(status, fmt::format("overtook message {}", stream.next));
  }
  const core::TagFilter filter(receive.wanted.tag, receive.ignore);
  std::uint64_t& highest_alike = highest[filter.ignore][filter.bits];
  highest_alike = std::max(highest_alike, status.ordinal);
  while (ordinals.erase(stream.next) > 0) ++stream.next;
  if (ordinals.empty()) stream.ahead.reset();
}

ContentSums& Checker::content_sums(Rank peer, std::uint64_t message_id) {
  const auto bucket = static_cast<std::uint32_t>(message_id % ContentSums::buckets);
  ContentSums& sums = contents_[static_cast<std::uint64_t>(peer) * ContentSums::buckets + bucket];
  sums.peer = peer;
  sums.bucket = bucket;
  return sums;
}

void Checker::on_contents_sent(Rank to, std::uint64_t message_id, core::Bytes contents) {
  if (contents.size == 0) return;
  content_sums(to, message_id).sent += {1, contents_hash(message_id, contents)};
}

void Checker::on_contents_received(const Receive& receive, const std::byte* buffer) {
  if (receive.status.length == 0) return;
  content_sums(receive.status.envelope.peer, receive.message_id).received +=
      {1, contents_hash(receive.message_id, {buffer, receive.status.length})};
}

void Checker::fill(RankResult& rank_result) const {
  rank_result.digest = digest_;
  rank_result.violations.add(violations_);
  contents_.for_each(
      [&](std::uint64_t /*key*/, const ContentSums& sums) { rank_result.contents.push_back(sums); });
  std::ranges::sort(rank_result.contents, {},
                    [](const ContentSums& sums) { return std::pair(sums.peer, sums.bucket); });

  std::vector<Traffic> streams;
  streams.reserve(outgoing_.size() + incoming_.size());
  outgoing_.for_each([&](const Envelope& key, const Stream& stream) {
    streams.push_back({key.peer, stream.tally, {}});
  });
  incoming_.for_each([&](const Envelope& key, const Stream& stream) {
    streams.push_back({key.peer, {}, stream.tally});
  });
  std::ranges::sort(streams, {}, &Traffic::peer);
  for (const Traffic& stream : streams) {
    if (rank_result.traffic.empty() || rank_result.traffic.back().peer != stream.peer)
      rank_result.traffic.push_back({stream.peer});
    rank_result.traffic.back().sent += stream.sent;
    rank_result.traffic.back().received += stream.received;
  }
}

void Checker::Receive::add_to(core::Fingerprint& fingerprint, const std::byte* buffer) const {
  fingerprint.add(wanted, ignore, room, is_checked);
  if (is_checked) return fingerprint.add(status.envelope, status.ordinal, status.error);
  const core::Bytes bytes{buffer, room};
  fingerprint.add(bytes.slice(0, filled));
  if (!has_islands) return;
  for (const Island& island : *islands)
    fingerprint.add(island.start, bytes.slice(island.start, island.end - island.start));
}

void Checker::add_to(core::Fingerprint& fingerprint) const {
  const auto add_streams = [&](std::string_view label, const auto& streams) {
    streams.for_each([&](const Envelope& key, const Stream& stream) {
      fingerprint.add_unordered(label, key, stream.tally.count, stream.tally.sum, stream.next,
                                stream.ahead ? stream.ahead->ordinals : std::set<std::uint64_t>());
    });
  };
  add_streams("outgoing", outgoing_);
  add_streams("incoming", incoming_);
  in_posting_order_.for_each(
      [&](const Receive& receive) { fingerprint.add(receive.wanted, receive.is_checked); });
}

} // namespace twinrail::runtime
