#include "backends/ofi/ofi_rail.hpp"

#include <fmt/core.h>
#include <rdma/fi_errno.h>

#include "twinrail/errors.hpp"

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

// An even tag is a frame's, whatever its other bits, so that a frame from outside the job is seen and
// counted. An odd one is the reply to one get. Some providers have no more than 48 bits.
constexpr std::uint64_t frame_tag = 0;
constexpr std::uint64_t tag_bits = (std::uint64_t{1} << 48U) - 1;

/// The name of the endpoint to reply to follows it, unless that is the shared one.
struct GetRequest {
  core::RemoteAddress from;
  std::uint64_t size = 0;
  std::uint64_t tag = 0;
  std::uint64_t epoch = 0;
};

Bytes bytes_in(const std::vector<std::byte>& buffer) { return {buffer.data(), buffer.size()}; }

} // namespace

OfiRail::OfiRail(const JobBoard& board, RailConfig config)
    : NetworkRail(board, std::move(config), {.can_get = true}), shared_(this->config(), board.ranks()) {
  for (std::uint32_t count = 0; count < this->config().settings.ofi.preposted; ++count) {
    unposted_receives_.push_back(&start(Transfer::Role::arrival, 0, frame_tag));
    unposted_receives_.back()->buffer.resize(largest_frame());
  }
  std::vector<std::byte> contact;
  append(contact, bytes_of(provider_sum()));
  append(contact, bytes_in(shared_.address()));
  publish(bytes_in(contact));

  // A request names the endpoint, and has to fit a frame's buffer.
  if (sizeof(RailHeader) + sizeof(GetRequest) + sizeof(JobBoard::Address) > largest_frame()) return;
  try {
    while (spare_directs_.size() < this->config().settings.ofi.direct_peers &&
           std::ssize(spare_directs_) < board.ranks() - 1)
      spare_directs_.push_back(std::make_unique<Nic>(this->config(), board.ranks()));
  } catch (const Unavailable&) {
    // Copies still work, and the result tells of this.
    was_refused_endpoint_ = true;
  }
}

std::uint32_t OfiRail::provider_sum() const {
  return core::checksum(core::bytes_in(shared_.device().detail));
}

Bytes OfiRail::endpoint_of(Rank rank) const {
  const Bytes contact = address_of(rank);
  const std::size_t start = std::min<std::size_t>(sizeof(provider_sum()), contact.size);
  return contact.slice(start, contact.size - start);
}

// "tcp" is "tcp;ofi_rxm" in libfabric 1.17, and another protocol in later versions.
void OfiRail::check_addresses() const {
  for (Rank peer = 0; peer < board().ranks(); ++peer) {
    if (address_of(peer).size == 0 || read_as<std::uint32_t>(address_of(peer).data) == provider_sum())
      continue;
    throw Unavailable(fmt::format("libfabric gives the provider {} here and another to rank {}, so they "
                                  "cannot meet; load the same libfabric on every node",
                                  shared_.device().detail, peer));
  }
}

void OfiRail::before_exit() {
  for (const Rank rank : direct_peers_) give_up_direct(rank);
  for (const auto& spare : spare_directs_) spare->shut_down();
  shared_.shut_down();
}

NetworkCounters OfiRail::counters() const {
  NetworkCounters counters = NetworkRail::counters();
  counters.refused_endpoints = was_refused_endpoint_ ? 1 : 0;
  return counters;
}

OfiRail::Transfer& OfiRail::start(Transfer::Role role, Rank peer, std::uint64_t tag, bool is_direct) {
  Transfer& transfer = transfers_.acquire();
  transfer.role = role;
  transfer.peer = peer;
  transfer.tag = tag;
  transfer.is_direct = is_direct;
  if (is_direct) ++peers_[peer].direct_transfers;
  return transfer;
}

void OfiRail::finish(Transfer& transfer) {
  if (std::exchange(transfer.role, Transfer::Role::free) == Transfer::Role::ack) {
    --peers_[transfer.peer].acks_under_way;
    report_room(transfer.peer);
  }
  if (std::exchange(transfer.is_direct, false)) --peers_[transfer.peer].direct_transfers;
  transfers_.release(transfer);
}

// Sending

Posted OfiRail::post_control(RailHeader::Kind kind, const core::Outbound& frame) {
  const Rank peer = frame.peer;
  // Credits bound the other frames.
  const bool must_wait =
      peers_[peer].acks_under_way == most_acks_under_way && shared_.is_open() && !is_reported_dead(peer);
  return must_wait ? turn_away(peer) : send(kind, frame);
}

Posted OfiRail::send(RailHeader::Kind kind, const core::Outbound& frame) {
  if (!shared_.is_open() || is_reported_dead(frame.peer)) return Posted::failed;
  const bool is_ack = is_control(kind);
  if (is_ack) ++peers_[frame.peer].acks_under_way;
  enqueue(peers_[frame.peer].frames,
          start(is_ack ? Transfer::Role::ack : Transfer::Role::frame, frame.peer, frame_tag),
          std::array{bytes_of(label_for(kind, frame)), frame.header, stored(frame.payload)});
  return Posted::done;
}

void OfiRail::enqueue(SendQueue& queue, Transfer& transfer, std::span<const Bytes> parts) {
  transfer.buffer.clear();
  for (const Bytes part : parts) append(transfer.buffer, part);
  const Rank rank = transfer.peer;
  queue.waiting.push_back(&transfer);
  if (queue.waiting.size() == 1 && !send_waiting(rank, queue) && std::ranges::count(with_waiting_, rank) == 0)
    with_waiting_.push_back(rank);
}

/// Says whether nothing is left waiting.
bool OfiRail::send_waiting(Rank rank, SendQueue& queue) {
  Peer& peer = peers_[rank];
  for (; !queue.waiting.empty(); queue.waiting.pop_front(), queue.retries = {}) {
    Transfer& next = *queue.waiting.front();
    Nic& nic = next.is_direct ? *peer.direct : shared_;
    if (!queue.address)
      queue.address = nic.add_peer(&queue == &peer.replies ? bytes_in(peer.reply_to) : endpoint_of(rank));
    const Posted posted = queue.address ? nic.send(*queue.address, next.tag,
                                                   next.is_direct ? next.source : bytes_in(next.buffer), next)
                                        : Posted::failed;
    if (posted == Posted::started) continue;
    // A provider that cannot connect only keeps saying "again".
    if (posted == Posted::full && board().now() < queue.next_try) return false;
    queue.next_try = board().now() + time_between_tries;
    if (posted == Posted::full && !board().seat(rank).dead &&
        !queue.retries.is_exhausted_by_another_try(board(), rank))
      return false;
    discard_waiting(queue);
    report_failure(rank);
    break;
  }
  return true;
}

void OfiRail::discard_waiting(SendQueue& queue) {
  queue.retries = {};
  for (Transfer* transfer : std::exchange(queue.waiting, {})) finish(*transfer);
}

// Gets

core::Key OfiRail::expose(Rank /*peer*/, Bytes range, core::Access /*access*/) {
  if (range.data == nullptr) return 0;
  exposed_[++last_key_] = range;
  return last_key_;
}

void OfiRail::revoke(core::Key key) {
  exposed_.erase(key);
  transfers_.for_each([&](const Transfer& transfer) {
    if (transfer.role != Transfer::Role::reply || !transfer.is_direct || transfer.key != key) return;
    report_failure(transfer.peer);
    give_up_direct(transfer.peer);
  });
}

Posted OfiRail::try_get(Rank rank, core::RemoteAddress from, core::MutableBytes to, core::TransferId id) {
  Peer& peer = peers_[rank];
  // Tags start from a hash of the job's key, so a process outside the job cannot aim at a user's buffer.
  const std::uint64_t tag = ((core::mix(board().key()) + ++gets_started_) << 1U | 1U) & tag_bits;
  Transfer& get = start(Transfer::Role::get, rank, tag, assign_direct(rank));
  get.id = id;
  get.target = to;
  if (!get.is_direct) get.buffer.resize(to.size);
  const Posted posted = get.is_direct ? peer.direct->receive(tag, 0, to, get)
                                      : shared_.receive(tag, 0, {get.buffer.data(), to.size}, get);
  if (posted != Posted::started) {
    finish(get);
    if (posted == Posted::failed) return posted;
    turn_away(rank);
    report_room(rank);
    return posted;
  }
  std::vector<std::byte> request;
  append(request, bytes_of(GetRequest{from, to.size, tag, epoch_of(rank)}));
  if (get.is_direct) append(request, bytes_in(peer.direct->address()));
  enqueue(
      peer.frames, start(Transfer::Role::frame, rank, frame_tag),
      std::array{bytes_of(label_for(RailHeader::Kind::own, {rank, bytes_in(request)})), bytes_in(request)});
  return posted;
}

/// A request for a get. The reply is empty if the range is not on offer.
void OfiRail::on_own_message(Rank sender, Bytes message) {
  const auto request = read_as<GetRequest>(message.data);
  const bool names_endpoint = message.size > sizeof(request);
  if (request.epoch != epoch_of(sender)) {
    // A direct endpoint has been given up with its epoch, and the shared one still waits.
    if (!names_endpoint)
      enqueue(peers_[sender].frames, start(Transfer::Role::frame, sender, request.tag), {});
    return;
  }
  Bytes bytes;
  if (const auto exposure = exposed_.find(request.from.key); exposure != exposed_.end()) {
    const Bytes range = exposure->second;
    const std::uint64_t offset = request.from.address - reinterpret_cast<std::uintptr_t>(range.data);
    if (offset <= range.size && request.size <= range.size - offset)
      bytes = range.slice(offset, request.size);
  }

  Peer& peer = peers_[sender];
  const Bytes name =
      names_endpoint ? message.slice(sizeof(request), message.size - sizeof(request)) : endpoint_of(sender);
  Transfer& reply = start(Transfer::Role::reply, sender, request.tag, assign_direct(sender));
  if (!std::ranges::equal(peer.reply_to, std::span(name.data, name.size))) {
    discard_waiting(peer.replies);
    peer.replies.address.reset();
    peer.reply_to.assign(name.data, name.data + name.size);
  }
  reply.key = request.from.key;
  reply.source = bytes;
  enqueue(peer.replies, reply, std::array{reply.is_direct ? Bytes() : bytes});
}

// Receiving

void OfiRail::post_receives() {
  std::erase_if(unposted_receives_, [&](Transfer* receive) {
    return shared_.receive(frame_tag, tag_bits - 1, {receive->buffer.data(), receive->buffer.size()},
                           *receive) != Posted::full;
  });
}

void OfiRail::poll_network(core::RailListener& listener) {
  std::erase_if(with_waiting_, [&](Rank rank) {
    const bool has_sent_frames = send_waiting(rank, peers_[rank].frames);
    return send_waiting(rank, peers_[rank].replies) && has_sent_frames;
  });
  // By position, since the listener may start a get from a further peer.
  for (std::size_t next = 0; next < direct_peers_.size();) {
    const Peer& peer = peers_[direct_peers_[next]];
    const auto completion = peer.direct_transfers > 0 ? peer.direct->next_completion() : std::nullopt;
    completion ? on_completion(*completion, listener) : void(++next);
  }
  for (int count = 0; count < completions_per_poll; ++count) {
    post_receives();
    const auto completion = shared_.next_completion();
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
  const bool has_failed = completion.error != 0 || (is_get && completion.size != transfer.target.size);
  if (has_failed && transfer.role != Transfer::Role::abandoned_get) report_failure(transfer.peer);
  if (is_get && !has_failed && !transfer.is_direct)
    copy_bytes(bytes_in(transfer.buffer), transfer.target.data);
  const auto [peer, id] = std::pair(transfer.peer, transfer.id);
  // First, since the listener may give up the endpoint with all that is on it.
  finish(transfer);
  if (is_get && !has_failed) listener.on_got(peer, id);
}

void OfiRail::on_arrival(Bytes message, core::RailListener& listener) {
  const auto rail_header = admit(message);
  if (!rail_header) return;
  if (message.size != sizeof(RailHeader) + rail_header->contents_size()) return count_refusal();
  if (!std::exchange(peers_[rail_header->sender].has_answered, true)) count_connection();
  hand_over(*rail_header, message.data + sizeof(RailHeader), listener);
}

// Direct endpoints, and failure

/// Says whether the peer has one now.
bool OfiRail::assign_direct(Rank rank) {
  Peer& peer = peers_[rank];
  if (!peer.direct && !spare_directs_.empty()) {
    peer.direct = std::move(spare_directs_.back());
    spare_directs_.pop_back();
    if (std::ranges::count(direct_peers_, rank) == 0) direct_peers_.push_back(rank);
  }
  return peer.direct != nullptr;
}

void OfiRail::give_up_direct(Rank rank) {
  Peer& peer = peers_[rank];
  if (!peer.direct) return;
  std::exchange(peer.direct, nullptr)->shut_down();
  discard_waiting(peer.replies);
  peer.replies.address.reset();
  transfers_.for_each([&](Transfer& transfer) {
    if (transfer.is_direct && transfer.peer == rank) finish(transfer);
  });
}

/// What is on the shared endpoint goes on, since it touches only the rail's own buffers.
void OfiRail::restart(Rank rank) {
  if (peers_[rank].direct_transfers > 0) give_up_direct(rank);
  transfers_.for_each([&](Transfer& transfer) {
    if (transfer.role == Transfer::Role::get && transfer.peer == rank)
      transfer.role = Transfer::Role::abandoned_get;
  });
}

} // namespace twinrail::backends::ofi
