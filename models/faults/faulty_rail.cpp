#include "models/faults/faulty_rail.hpp"

#include <utility>

#include "core/wire.hpp"

namespace twinrail::models {
namespace {

using core::Posted;
using core::Rank;
using core::Time;

constexpr unsigned bit(FrameKind kind) { return 1U << static_cast<unsigned>(kind); }

unsigned kinds_of(const core::Prefix& prefix) {
  switch (prefix.type) {
  case core::FrameType::eager: return bit(FrameKind::eager);
  case core::FrameType::rendezvous: return bit(FrameKind::rendezvous);
  case core::FrameType::clear_to_send: return bit(FrameKind::clear_to_send);
  case core::FrameType::fragment: return bit(FrameKind::fragment);
  case core::FrameType::ack: break;
  }
  return (prefix.has(core::flag::ack) ? bit(FrameKind::ack) : 0) |
         (prefix.has(core::flag::credit) ? bit(FrameKind::credit) : 0);
}

void flip_bit(std::vector<std::byte>& bytes, std::uint64_t dice) {
  bytes[dice / 8 % bytes.size()] ^= std::byte{1} << (dice % 8);
}

} // namespace

// Outwards

std::optional<core::Route> FaultyRail::connect(Rank peer) {
  const auto route = inner_.connect(peer);
  if (route) bandwidth_to_[peer] = route->bandwidth;
  if (route && reports_failure_ && is_down()) failures_.push_back(peer);
  return route;
}

Posted FaultyRail::turn_away(Rank peer) {
  if (std::find(turned_away_.begin(), turned_away_.end(), peer) == turned_away_.end())
    turned_away_.push_back(peer);
  return Posted::full;
}

Posted FaultyRail::try_send(const core::Outbound& frame) {
  if (is_stalled()) return turn_away(frame.peer);
  return is_down() ? Posted::done : inner_.try_send(frame);
}

Posted FaultyRail::try_write(const core::Outbound& frame, core::Key ring, std::uint32_t /*slot*/) {
  if (is_stalled() || is_down()) return try_send(frame);
  std::uint32_t& slot = next_slot_[frame.peer];
  const Posted posted = inner_.try_write(frame, ring, slot);
  if (core::is_taken(posted)) slot = (slot + 1) % ring_slots_;
  return posted;
}

Posted FaultyRail::try_put(const core::Outbound& frame, core::RemoteAddress to) {
  return is_stalled() || is_down() ? try_send(frame) : inner_.try_put(frame, to);
}

Posted FaultyRail::try_get(Rank peer, core::RemoteAddress from, core::MutableBytes to, core::TransferId id) {
  const Posted posted = inner_.try_get(peer, from, to, id);
  if (posted != Posted::done || injector_.now() >= usable_at()) return posted;
  held_gets_.emplace_back(peer, id);
  return Posted::started;
}

Posted FaultyRail::post_header(Posted (Rail::*post)(Rank, core::Bytes), Rank peer, core::Bytes header) {
  if (is_stalled()) return turn_away(peer);
  if (!is_down()) return (inner_.*post)(peer, header);
  return reports_failure_ ? Posted::failed : Posted::done;
}

void FaultyRail::reopen(Rank peer, core::Epoch epoch) {
  std::erase_if(held_,
                [peer](const Held& held) { return held.peer == peer && held.kind != Held::Kind::peer_gone; });
  std::erase_if(held_gets_, [peer](const auto& get) { return get.first == peer; });
  next_slot_.erase(peer);
  inner_.reopen(peer, epoch);
}

// Inwards

void FaultyRail::poll(core::RailListener& listener) {
  listener_ = &listener;
  release_what_is_due();
  inner_.poll(*this);
  reports_failure_ = reports_failure_ && is_down();
  if (std::exchange(condition().failure_to_report, false)) {
    reports_failure_ = is_down();
    for (const auto& connection : bandwidth_to_) failures_.push_back(connection.first);
  }
  for (const Rank peer : std::exchange(failures_, {})) listener.on_failure(peer);
}

void FaultyRail::on_frame(const core::Inbound& frame) {
  core::Frame decoded;
  if (is_down() || !decode(frame, decoded)) return;
  const FrameFate fate = injector_.on_frame(index_, frame.peer, kinds_of(decoded.prefix));
  const core::Prefix& prefix = decoded.prefix;
  const std::uint64_t data_size = prefix.type == core::FrameType::fragment
                                      ? decoded.body<core::FragmentBody>().length
                                      : frame.payload.size;
  const bool is_ack = prefix.type == core::FrameType::ack;
  const bool overtakes_data = is_ack ? !prefix.has(core::flag::probe) : prefix.path() == core::Path::control;

  const bool reaches_host = !fate.lost && !is_down();
  if (reaches_host && fate.dropped && !is_ack)
    on_discarded({frame.peer, prefix.epoch, prefix.path(), prefix.position,
                  static_cast<std::uint32_t>(frame.header.size + data_size)});
  if (reaches_host && !fate.dropped) {
    std::optional<core::InboundCopy> corrupted;
    if (fate.corrupted) corrupt(corrupted.emplace(frame), fate, data_size > 0);
    const core::Inbound arriving = corrupted ? corrupted->view() : frame;
    for (std::uint32_t copy = 0; copy < fate.copies; ++copy)
      pass_on(arriving, overtakes_data ? std::nullopt : std::optional(data_size), fate.delay);
  }
  injector_.after_frame();
}

void FaultyRail::corrupt(core::InboundCopy& frame, const FrameFate& fate, bool has_data) {
  if (fate.corrupted == FramePart::header || !has_data) {
    flip_bit(frame.header, fate.dice);
  } else if (!frame.payload.empty()) {
    flip_bit(frame.payload, fate.dice);
  } else {
    frame.damaged = true;
    ++marked_damaged_;
  }
}

/// `data_size` is absent for a frame that overtakes data on a slow rail as on any other.
void FaultyRail::pass_on(const core::Inbound& frame, std::optional<std::uint64_t> data_size, Time delay) {
  const bool must_queue =
      data_size && (!held_.empty() || condition().slow_spells.factor(injector_.now()) > 1);
  if (!must_queue && !is_stalled()) {
    deliver(frame, delay);
    return;
  }
  if (!bandwidth_to_.contains(frame.peer)) connect(frame.peer);
  held_.push_back({.kind = Held::Kind::frame,
                   .peer = frame.peer,
                   .arrived_at = injector_.now(),
                   .at_full_speed = data_size ? core::transfer_time(frame.header.size + *data_size,
                                                                    bandwidth_to_[frame.peer])
                                              : Time(),
                   .delay = delay,
                   .frame = core::InboundCopy(frame)});
}

void FaultyRail::deliver(const core::Inbound& frame, Time delay) {
  if (is_down()) return;
  delay > Time::zero() ? void(delayed_.emplace(injector_.now() + delay, frame)) : listener_->on_frame(frame);
}

Time FaultyRail::ready_at(const Held& held) const {
  const double slowdown = condition().slow_spells.factor(injector_.now());
  if (slowdown == 1) return held.arrived_at;
  return std::max(held.arrived_at, slow_link_free_at_) +
         core::from_seconds(core::to_seconds(held.at_full_speed) * slowdown);
}

void FaultyRail::tell_in_order(const Held& news) {
  is_stalled() || !held_.empty() ? held_.push_back(news) : hand_over(news);
}

void FaultyRail::on_sent(Rank peer, core::TransferId id) {
  const Held news{.kind = Held::Kind::sent, .peer = peer, .id = id};
  is_stalled() ? held_.push_back(news) : hand_over(news);
}

/// An adapter repeats a get's request until it is answered, so an outage delays it.
void FaultyRail::on_got(Rank peer, core::TransferId id) {
  injector_.now() < usable_at() ? void(held_gets_.emplace_back(peer, id)) : listener_->on_got(peer, id);
}

void FaultyRail::hand_over(const Held& held) {
  switch (held.kind) {
  case Held::Kind::frame: deliver(held.frame->view(), held.delay); break;
  case Held::Kind::discarded: listener_->on_discarded(held.discarded); break;
  case Held::Kind::sent: listener_->on_sent(held.peer, held.id); break;
  case Held::Kind::peer_gone: listener_->on_peer_gone(held.peer); break;
  }
}

void FaultyRail::release_what_is_due() {
  if (is_stalled()) return;
  const Time now = injector_.now();
  for (const Rank peer : std::exchange(turned_away_, {})) listener_->on_room(peer);
  if (now >= usable_at()) {
    for (const auto& [peer, id] : std::exchange(held_gets_, {})) listener_->on_got(peer, id);
  }
  for (; !held_.empty() && ready_at(held_.front()) <= now; held_.pop_front()) {
    slow_link_free_at_ = std::max(slow_link_free_at_, ready_at(held_.front()));
    hand_over(held_.front());
  }
  for (; !delayed_.empty() && delayed_.begin()->first <= now; delayed_.erase(delayed_.begin())) {
    deliver(delayed_.begin()->second.view(), {});
  }
}

Time FaultyRail::next_release() const {
  if (!failures_.empty() || condition().failure_to_report) return injector_.now();
  Time next = turned_away_.empty() ? core::never : injector_.now();
  if (!held_.empty())
    next = std::min({next, ready_at(held_.front()), condition().slow_spells.next_change(injector_.now())});
  if (!held_gets_.empty()) next = std::min(next, usable_at());
  if (!delayed_.empty()) next = std::min(next, delayed_.begin()->first);
  return std::max({next, condition().stalled_until, injector_.now()});
}

} // namespace twinrail::models
