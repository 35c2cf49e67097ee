// What checks, diagnoses and searches see of an endpoint. None of it changes anything.

#include "core/endpoint/parts.hpp"

namespace twinrail::core {
namespace {

Audit::OpenRequest describe(const SendRequest& send, Rank self) {
  using Phase = SendRequest::Phase;
  Audit::OpenRequest open{Audit::RequestState::sending, send.envelope, send.buffer.size()};
  if (send.phase == Phase::queued) open.state = Audit::RequestState::queued;
  if (send.phase == Phase::awaiting_match || send.envelope.peer == self)
    open.state = Audit::RequestState::awaiting_match;
  if (send.phase == Phase::cleared) open.bytes_done = send.rendezvous.next_offset;
  return open;
}

Audit::OpenRequest describe(const ReceiveRequest& receive) {
  if (receive.phase == ReceiveRequest::Phase::posted) {
    return {Audit::RequestState::posted,
            receive.envelope,
            receive.buffer.size(),
            0,
            receive.is_probe,
            receive.ignore};
  }
  if (receive.phase == ReceiveRequest::Phase::claimed)
    return {Audit::RequestState::receiving, receive.status.envelope, receive.status.length};
  return {Audit::RequestState::receiving, receive.status.envelope, receive.accepted,
          receive.accepted - receive.missing};
}

Audit::LinkAudit describe(const Link::Record& link, Rank peer) {
  const auto credits = [&](Path path) {
    const auto index = static_cast<std::size_t>(path);
    const CreditBalance& balance = link.out.balances[index];
    return Audit::Credits{balance.capacity(), balance.spent(), balance.returned(), link.in.freed[index]};
  };
  return {.peer = peer,
          .rail = link.rail,
          .epoch = link.epoch,
          .up = true,
          .credits = {credits(Path::queue), credits(Path::ring)}};
}

Audit::LinkAudit describe(const Link& link, Rank peer) {
  Audit::LinkAudit audit = describe(link.record(), peer);
  audit.up = !link.health.is_down();
  audit.starved = link.out.awaits_credit();
  audit.awaits_ack = link.out.awaits_ack();
  audit.awaits_rail = link.out.awaits_rail();
  for (const Path path : {Path::queue, Path::ring})
    audit.credits[static_cast<std::size_t>(path)].freed_for_peer = link.in.buffers_freed(path);
  return audit;
}

} // namespace

Audit Endpoint::audit() const {
  const Parts& parts = *parts_;
  Audit audit{.frames_in_use = parts.env.pool.in_use(),
              .frames_allocated = parts.env.pool.allocated(),
              .early_messages = parts.inbox.early_messages()};
  std::ranges::transform(parts.env.rails, audit.rings.begin(), &LocalRail::rings_made);
  parts.requests.sends().for_each([&](const SendRequest& send) {
    if (send.state == Request::State::active)
      audit.requests.emplace_back(describe(send, parts.env.self)).cookie = send.status.cookie;
  });
  parts.requests.receives().for_each([&](const ReceiveRequest& receive) {
    if (receive.state == Request::State::active)
      audit.requests.emplace_back(describe(receive)).cookie = receive.status.cookie;
  });
  parts.inbox.matcher().for_each_arrival([&](const Arrival& arrival) {
    audit.unmatched.push_back({arrival.message.envelope, arrival.message.length});
  });
  parts.peers.for_each_active([&](const Peer& peer) {
    if (peer.channel.failed()) return;
    for (const Link& link : peer.channel.links()) audit.links.push_back(describe(link, peer.channel.peer()));
  });
  parts.peers.for_each_idle([&](Rank rank, const Peer::Record& record) {
    for (const Link::Record& link : record.channel.links.links) audit.links.push_back(describe(link, rank));
  });
  return audit;
}

InvariantCheck Endpoint::check_invariants() const {
  const Parts& parts = *parts_;
  InvariantCheck check;
  std::size_t frames = 0;
  std::size_t borrowing_frames = 0;
  parts.peers.for_each_active([&](const Peer& peer) {
    ++check.items_examined;
    peer.channel.check_invariants(check);
    peer.channel.for_each_frame([&](const OutgoingFrame& frame) {
      ++frames;
      if (frame.state.request == nullptr) return;
      ++borrowing_frames;
      check.require(frame.state.request->state == Request::State::active,
                    "a frame may still read the buffer of a send that has completed");
    });
  });
  parts.requests.sends().for_each([&](const SendRequest& send) {
    if (send.state == Request::State::active && send.phase != SendRequest::Phase::queued)
      borrowing_frames -= send.open_frames;
  });
  check.require(frames == parts.env.pool.in_use(), "a frame of the pool belongs to no channel");
  check.require(borrowing_frames == 0, "a send's count of open frames is wrong");
  parts.inbox.check_invariants(check);
  check.items_examined += frames + parts.requests.sends().capacity();
  return check;
}

void Endpoint::add_to(Fingerprint& fingerprint) const {
  fingerprint.add(parts_->env, parts_->requests, parts_->inbox, parts_->sent_to_self);
  parts_->peers.for_each_active([&](const Peer& peer) { fingerprint.add_unordered("peers", peer); });
}

NextTimer Endpoint::next_timer() const {
  NextTimer next;
  parts_->peers.for_each_active([&](const Peer& peer) { next.keep_earlier(peer.channel.next_timer()); });
  return next;
}

std::vector<LinkStatus> Endpoint::status_of_links(Rank to) const {
  std::vector<LinkStatus> links;
  parts_->peers.for_each_active([&](const Peer& peer) {
    if (peer.channel.peer() != to) return;
    for (const Link& link : peer.channel.links()) {
      const BackoffTimer& timer = link.out.ack_timer;
      links.push_back({.audit = describe(link, to),
                       .bytes_in_flight = link.out.bytes_in_flight(),
                       .congestion_window = link.out.congestion_window(),
                       .round_trip = link.out.round_trip(),
                       .until_timeout = timer.running() ? timer.deadline() - parts_->env.now : never,
                       .expiries = timer.expiries(),
                       .acks_owed = link.in.unacked_frames()});
    }
  });
  return links;
}

} // namespace twinrail::core
