#include "backends/ofi/ofi_rail.hpp"

#include <rdma/fi_errno.h>

#include <thread>

namespace twinrail::backends::ofi {
namespace {

using namespace std::chrono_literals;
using core::Bytes;
using core::Posted;
using core::Rank;

// Ack frames queue with data, so a poll must empty the rail. Otherwise a probe on an idle rail would be
// answered first, and this rail would be taken for dead. Credits bound the queue, so this limit matters only
// for a flood from outside the job.
constexpr int completions_per_poll = 4096;
constexpr std::uint32_t most_acks_under_way = 8;
constexpr core::Time time_between_tries = 250ms;
// How long a rank blocks for a receive that it cannot cancel.
constexpr core::Time wait_for_stuck_get = 2s;
constexpr core::Time wait_for_last_bytes = 250ms;

// An even tag is a frame's, whatever its other bits, so that a frame from outside the job is seen and
// counted. An odd one is the reply to one get. Some providers have no more than 48 bits.
constexpr std::uint64_t frame_tag = 0;
constexpr std::uint64_t tag_bits = (std::uint64_t{1} << 48U) - 1;

struct GetRequest {
  core::RemoteAddress from;
  std::uint64_t size = 0;
  std::uint64_t tag = 0;
};

} // namespace

OfiRail::OfiRail(const JobBoard& board, RailConfig config)
    : NetworkRail(board, std::move(config), {.can_get = true}), nic_(this->config(), board.ranks()) {
  for (std::uint32_t count = 0; count < this->config().settings.ofi.preposted; ++count) {
    unposted_receives_.push_back(&start(Transfer::Role::arrival, 0, frame_tag));
    unposted_receives_.back()->buffer.resize(largest_frame());
  }
  const std::vector<std::byte> address = nic_.address();
  publish({address.data(), address.size()});
}

OfiRail::Transfer& OfiRail::start(Transfer::Role role, Rank peer, std::uint64_t tag) {
  Transfer& transfer = transfers_.acquire();
  transfer.role = role;
  transfer.peer = peer;
  transfer.tag = tag;
  return transfer;
}

void OfiRail::finish(Transfer& transfer) {
  if (std::exchange(transfer.role, Transfer::Role::free) == Transfer::Role::ack) {
    --peers_[transfer.peer].acks_under_way;
    report_room(transfer.peer);
  }
  transfers_.release(transfer);
}

// Sending

Posted OfiRail::post_control(RailHeader::Kind kind, const core::Outbound& frame) {
  const Rank peer = frame.peer;
  // Credits bound the other frames.
  const bool must_wait =
      peers_[peer].acks_under_way == most_acks_under_way && nic_.is_open() && !is_reported_dead(peer);
  return must_wait ? turn_away(peer) : send(kind, frame);
}

Posted OfiRail::send(RailHeader::Kind kind, const core::Outbound& frame) {
  if (!nic_.is_open() || is_reported_dead(frame.peer)) return Posted::failed;
  const bool is_ack = is_control(kind);
  if (is_ack) ++peers_[frame.peer].acks_under_way;
  enqueue(start(is_ack ? Transfer::Role::ack : Transfer::Role::frame, frame.peer, frame_tag),
          std::array{bytes_of(label_for(kind, frame)), frame.header, stored(frame.payload)});
  return Posted::done;
}

void OfiRail::enqueue(Transfer& transfer, std::span<const Bytes> parts) {
  transfer.buffer.clear();
  for (const Bytes part : parts)
    transfer.buffer.insert(transfer.buffer.end(), part.data, part.data + part.size);
  const Rank rank = transfer.peer;
  std::deque<Transfer*>& waiting = peers_[rank].waiting;
  waiting.push_back(&transfer);
  if (waiting.size() == 1 && !send_waiting(rank) && std::ranges::count(with_waiting_, rank) == 0)
    with_waiting_.push_back(rank);
}

/// Says whether nothing is left waiting.
bool OfiRail::send_waiting(Rank rank) {
  Peer& peer = peers_[rank];
  if (!peer.address) peer.address = nic_.add_peer(address_of(rank));
  for (; !peer.waiting.empty(); peer.waiting.pop_front(), peer.retries = {}) {
    Transfer& next = *peer.waiting.front();
    const Posted posted =
        peer.address ? nic_.send(*peer.address, next.tag, {next.buffer.data(), next.buffer.size()}, next)
                     : Posted::failed;
    if (posted == Posted::started) continue;
    // A provider that cannot connect only keeps saying "again".
    if (posted == Posted::full && board().now() < peer.next_try) return false;
    peer.next_try = board().now() + time_between_tries;
    const JobBoard::Seat& seat = board().seat(rank);
    if (posted == Posted::full && !seat.dead && !peer.retries.is_exhausted_by_another_try(seat)) return false;
    peer.retries = {};
    for (Transfer* transfer : std::exchange(peer.waiting, {})) finish(*transfer);
    report_failure(rank);
    break;
  }
  return true;
}

// Gets

core::Key OfiRail::expose(Rank /*peer*/, Bytes range, core::Access /*access*/) {
  if (range.data == nullptr) return 0;
  exposed_[++last_key_] = range;
  return last_key_;
}

Posted OfiRail::try_get(Rank peer, core::RemoteAddress from, core::MutableBytes to, core::TransferId id) {
  // Tags start from a hash of the job's key, so a process outside the job cannot aim at a user's buffer.
  const std::uint64_t tag = ((core::mix(board().key()) + ++gets_started_) << 1U | 1U) & tag_bits;
  Transfer& get = start(Transfer::Role::get, peer, tag);
  get.id = id;
  get.get_size = to.size;
  const Posted posted = nic_.receive(tag, 0, to, get);
  if (posted != Posted::started) {
    finish(get);
    if (posted == Posted::failed) return posted;
    turn_away(peer);
    report_room(peer);
    return posted;
  }
  const GetRequest request{from, to.size, tag};
  enqueue(
      start(Transfer::Role::frame, peer, frame_tag),
      std::array{bytes_of(label_for(RailHeader::Kind::own, {peer, bytes_of(request)})), bytes_of(request)});
  return posted;
}

/// A request for a get. There is always a reply. It is empty if the range is not on offer.
void OfiRail::on_own_message(Rank sender, Bytes message) {
  const auto request = read_as<GetRequest>(message.data);
  Bytes reply;
  if (const auto exposure = exposed_.find(request.from.key); exposure != exposed_.end()) {
    const Bytes range = exposure->second;
    const std::uint64_t offset = request.from.address - reinterpret_cast<std::uintptr_t>(range.data);
    if (offset <= range.size && request.size <= range.size - offset)
      reply = range.slice(offset, request.size);
  }
  enqueue(start(Transfer::Role::frame, sender, request.tag), std::array{reply});
}

// Receiving

void OfiRail::post_receives() {
  std::erase_if(unposted_receives_, [&](Transfer* receive) {
    return nic_.receive(frame_tag, tag_bits - 1, {receive->buffer.data(), receive->buffer.size()},
                        *receive) != Posted::full;
  });
}

void OfiRail::poll_network(core::RailListener& listener) {
  std::erase_if(with_waiting_, [&](Rank rank) { return send_waiting(rank); });
  for (; !set_aside_.empty(); set_aside_.pop_front()) on_completion(set_aside_.front(), listener);
  for (int count = 0; count < completions_per_poll; ++count) {
    post_receives();
    const auto completion = nic_.next_completion();
    if (!completion) break;
    on_completion(*completion, listener);
  }
}

void OfiRail::on_completion(const Nic::Completion& completion, core::RailListener& listener) {
  note_activity();
  if (completion.context == nullptr) return;
  Transfer& transfer = *static_cast<Transfer*>(completion.context);
  if (transfer.role == Transfer::Role::arrival) {
    if (completion.error == 0) on_arrival({transfer.buffer.data(), completion.size}, listener);
    if (completion.error == FI_ETRUNC) count_refusal();
    unposted_receives_.push_back(&transfer);
    return;
  }
  const bool is_get = transfer.role == Transfer::Role::get;
  if (completion.error != 0 || (is_get && completion.size != transfer.get_size)) {
    if (transfer.role != Transfer::Role::abandoned_get) report_failure(transfer.peer);
  } else if (is_get) {
    listener.on_got(transfer.peer, transfer.id);
  }
  finish(transfer);
}

void OfiRail::on_arrival(Bytes message, core::RailListener& listener) {
  const auto rail_header = admit(message);
  if (!rail_header) return;
  if (message.size != sizeof(RailHeader) + rail_header->contents_size()) return count_refusal();
  if (!std::exchange(peers_[rail_header->sender].has_answered, true)) count_connection();
  hand_over(*rail_header, message.data + sizeof(RailHeader), listener);
}

// Failure

/// What is being sent goes on, since it is a copy.
void OfiRail::restart(Rank peer) {
  std::vector<Transfer*> gets;
  transfers_.for_each([&](Transfer& transfer) {
    if (transfer.role != Transfer::Role::get || transfer.peer != peer) return;
    transfer.role = Transfer::Role::abandoned_get;
    gets.push_back(&transfer);
  });
  for (const Nic::Completion& completion : set_aside_) std::erase(gets, completion.context);
  for (Transfer* get : gets) nic_.cancel(*get);
  if (nic_.is_open()) outwait_gets(peer, std::move(gets));
}

/// A receive that has matched cannot be cancelled, and writes to the user's buffer until it completes. If its
/// bytes have stopped coming, only shutting the NIC down is safe, and that takes the rail from every peer.
void OfiRail::outwait_gets(Rank peer, std::vector<Transfer*> gets) {
  const JobBoard::Seat& seat = board().seat(peer);
  const core::Time since = board().now();
  while (!gets.empty() && board().now() < since + (seat.dead ? wait_for_last_bytes : wait_for_stuck_get)) {
    const auto completion = nic_.next_completion();
    if (!completion) {
      std::this_thread::sleep_for(100us);
      continue;
    }
    const bool was_cancelled = std::erase(gets, completion->context) > 0 && completion->error == FI_ECANCELED;
    if (!was_cancelled || !catch_late_reply(*static_cast<Transfer*>(completion->context)))
      set_aside_.push_back(*completion);
  }
  // A dead peer sends no more, and its survivors still need the rail.
  if (gets.empty() || seat.dead) return;
  nic_.shut_down();
  for (const auto& [rank, state] : peers_) report_failure(rank);
}

/// Receives and discards a reply to a get that was given up. The provider would otherwise keep it as an
/// unexpected message for ever.
bool OfiRail::catch_late_reply(Transfer& get) {
  get.buffer.resize(get.get_size);
  return nic_.receive(get.tag, 0, {get.buffer.data(), get.buffer.size()}, get) == Posted::started;
}

} // namespace twinrail::backends::ofi
