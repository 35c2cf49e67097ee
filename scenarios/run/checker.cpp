#include "scenarios/run/checker.hpp"

#include <fmt/core.h>

#include "scenarios/run/payload_pattern.hpp"

namespace twinrail::scenarios {
namespace {

using core::Envelope;
using core::mix;
using core::Rank;

// Digests are stored in users' scenarios, so these two hashes are part of the result format.

std::uint64_t message_id(Rank sender, Rank receiver, const Envelope& envelope, std::uint64_t ordinal) {
  // Linear, because it is worked out for every message on the way that is being timed.
  const std::uint64_t pair = (static_cast<std::uint64_t>(sender) << 40U) |
                             (static_cast<std::uint64_t>(receiver) << 16U) | envelope.context;
  return (pair + 1) * 0xd1342543de82ef95U + static_cast<std::uint64_t>(envelope.tag) * 0xaf251af3b0f025b5U +
         ordinal * 0xf1357aea2e62a9c5U;
}

std::uint64_t message_hash(std::uint64_t id, std::uint64_t size) { return mix(mix(id) + size); }

bool fits(const Envelope& wanted, const Envelope& got) {
  return wanted.context == got.context && (wanted.peer == core::any_source || wanted.peer == got.peer) &&
         (wanted.tag == core::any_tag || wanted.tag == got.tag);
}

} // namespace

void Checker::complain(const core::Status& message, std::string_view what) {
  violations_.add(fmt::format("Message {} from rank {} to rank {} (tag {}, context {}, {} bytes) {}.",
                              message.ordinal, message.envelope.peer, self_, message.envelope.tag,
                              message.envelope.context, message.length, what));
}

std::uint64_t Checker::on_send(const Envelope& to, std::uint64_t size) {
  Stream& stream = outgoing_[parameters_.ordering_key(to)];
  const std::uint64_t id = message_id(self_, to.peer, to, stream.next++);
  ++stream.tally.count;
  stream.tally.sum += message_hash(id, size);
  return id;
}

std::uint64_t Checker::id_of(const core::Status& received) const {
  return message_id(received.envelope.peer, self_, received.envelope, received.ordinal);
}

Checker::Receive& Checker::on_posted(const Envelope& wanted, std::uint64_t room) {
  Receive& receive = receives_.acquire();
  receive.wanted = wanted;
  receive.room = room;
  receive.complete = false;
  receive.filled = 0;
  in_posting_order_.push_back(receive);
  return receive;
}

void Checker::on_placed(Receive& receive, std::uint64_t offset, std::uint64_t length) {
  auto& islands = receive.islands;
  if (offset == receive.filled && islands.empty()) {
    receive.filled += length;
    return;
  }
  if (length == 0) return;
  const auto after = islands.lower_bound(offset);
  const std::uint64_t free_from = after == islands.begin() ? receive.filled : std::prev(after)->second;
  if (offset < free_from || (after != islands.end() && after->first < offset + length)) {
    violations_.add(fmt::format("Rank {} was given bytes {} to {} of one message twice.", self_, offset,
                                offset + length - 1));
    return;
  }
  islands[offset] = offset + length;
  for (; !islands.empty() && islands.begin()->first == receive.filled; islands.erase(islands.begin())) {
    receive.filled = islands.begin()->second;
  }
}

void Checker::on_received(Receive& receive, const std::byte* buffer, bool in_digest) {
  receive.complete = true;
  if (got_message(receive.status)) {
    const std::uint64_t id = id_of(receive.status);
    check_contents(receive, id, buffer);
    if (in_digest) digest_ += message_hash(id, receive.status.length);
  }
  if (!receive.islands.empty()) receive.islands.clear();

  // Receives complete in any order, but the rule is about the order in which they were posted.
  while (!in_posting_order_.empty() && in_posting_order_.front()->complete) {
    Receive& oldest = *in_posting_order_.pop_front();
    check_order(oldest);
    receives_.release(oldest);
  }
}

void Checker::check_contents(const Receive& receive, std::uint64_t id, const std::byte* buffer) {
  const core::Status& status = receive.status;
  Tally& tally = incoming_[parameters_.ordering_key(status.envelope)].tally;
  ++tally.count;
  tally.sum += message_hash(id, status.length);

  const std::uint64_t due = std::min(status.length, receive.room);
  if (!fits(receive.wanted, status.envelope)) complain(status, "went to a receive that asked for another");
  if ((status.error == core::Error::truncated) != (due < status.length))
    complain(status, "has the wrong truncation status");
  if (receive.filled != due || !receive.islands.empty()) {
    complain(status, fmt::format("completed with {} of {} bytes in place", receive.filled, due));
  } else if (buffer != nullptr) {
    if (const auto offset = find_wrong_byte({buffer, due}, id))
      complain(status, fmt::format("arrived with wrong bytes, from offset {}", *offset));
  }
}

void Checker::check_order(const Receive& receive) {
  const core::Status& status = receive.status;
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
  std::uint64_t& highest_with_tag = highest[status.envelope.tag];
  if (status.ordinal < stream.next || !ordinals.insert(status.ordinal).second) {
    complain(status, "was delivered twice");
  } else if (status.ordinal < highest_with_tag) {
    complain(status, fmt::format("was overtaken by message {}", highest_with_tag));
  } else if (receive.wanted.tag == core::any_tag && status.ordinal != stream.next) {
    complain(status, fmt::format("overtook message {}", stream.next));
  }
  highest_with_tag = std::max(highest_with_tag, status.ordinal);
  while (ordinals.erase(stream.next) > 0) ++stream.next;
  if (ordinals.empty()) stream.ahead.reset();
}

void Checker::fill(RankReport& report) const {
  report.digest = digest_;
  report.violations.add(violations_);

  std::map<Rank, Traffic> by_peer;
  const auto gather = [&](const auto& streams, Tally Traffic::*direction) {
    streams.for_each([&](const Envelope& key, const Stream& stream) {
      Tally& tally = by_peer.try_emplace(key.peer, Traffic{key.peer}).first->second.*direction;
      tally.count += stream.tally.count;
      tally.sum += stream.tally.sum;
    });
  };
  gather(outgoing_, &Traffic::sent);
  gather(incoming_, &Traffic::received);
  for (const auto& [peer, traffic] : by_peer) report.traffic.push_back(traffic);
}

} // namespace twinrail::scenarios
