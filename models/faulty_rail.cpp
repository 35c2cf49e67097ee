#include "models/faulty_rail.hpp"

#include <utility>

#include "core/wire.hpp"

namespace twinrail::models {
namespace {

using core::Posted;
using core::Rank;
using core::Time;

// A frame that a dead rail swallows has spent a credit, and perhaps a ring slot that must not stay a hole.
// So it travels as one byte, which the other end frees and otherwise ignores.
constexpr std::byte ghost_byte{};

core::Outbound ghost_of(const core::Outbound& frame) {
  return {frame.peer, {&ghost_byte, 1}, {}, frame.token};
}

constexpr unsigned bit(FrameKind kind) { return 1U << static_cast<unsigned>(kind); }

unsigned kinds_of(const core::Prefix& prefix) {
  switch (prefix.type) {
  case core::FrameType::eager: return bit(FrameKind::eager);
  case core::FrameType::rendezvous: return bit(FrameKind::rendezvous);
  case core::FrameType::clear_to_send: return bit(FrameKind::clear_to_send);
  case core::FrameType::fragment: return bit(FrameKind::fragment);
  case core::FrameType::report: break;
  }
  return (prefix.has(core::flag::ack) ? bit(FrameKind::ack) : 0) |
         (prefix.has(core::flag::credit) ? bit(FrameKind::credit) : 0);
}

void flip_bit(std::vector<std::byte>& bytes, std::uint64_t dice) {
  bytes[dice / 8 % bytes.size()] ^= std::byte{1} << (dice % 8);
}

} // namespace

FaultyRail::FrameCopy::FrameCopy(const core::Inbound& frame)
    : peer(frame.peer), header(frame.header.data, frame.header.data + frame.header.size),
      payload_size(frame.payload.size), damaged(frame.damaged) {
  if (frame.payload.data != nullptr)
    payload.assign(frame.payload.data, frame.payload.data + frame.payload.size);
}

core::Inbound FaultyRail::FrameCopy::view() const {
  return {peer,
          {header.data(), header.size()},
          {payload.empty() ? nullptr : payload.data(), payload_size},
          damaged};
}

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
  return inner_.try_send(is_down() ? ghost_of(frame) : frame);
}

Posted FaultyRail::try_write(const core::Outbound& frame, core::Key ring, std::uint32_t slot) {
  if (is_stalled()) return turn_away(frame.peer);
  return inner_.try_write(is_down() ? ghost_of(frame) : frame, ring, slot);
}

Posted FaultyRail::try_put(const core::Outbound& frame, core::RemoteAddress to) {
  return is_stalled() || is_down() ? try_send(frame) : inner_.try_put(frame, to);
}

Posted FaultyRail::try_report(Rank peer, core::Bytes header) {
  if (is_stalled()) return turn_away(peer);
  return is_down() ? Posted::done : inner_.try_report(peer, header);
}

void FaultyRail::reopen(Rank peer, core::Epoch epoch) {
  std::erase_if(held_, [peer](const Held& held) { return held.peer == peer; });
  inner_.reopen(peer, epoch);
}

// Inwards

void FaultyRail::poll(core::RailListener& listener) {
  listener_ = &listener;
  release_what_is_due();
  inner_.poll(*this);
  reports_failure_ = reports_failure_ && is_down();
  if (std::exchange(condition().failure_to_report, false)) {
    reports_failure_ = true;
    for (const auto& connection : bandwidth_to_) failures_.push_back(connection.first);
  }
  for (const Rank peer : std::exchange(failures_, {})) listener.on_failure(peer);
}

void FaultyRail::on_frame(const core::Inbound& frame) {
  core::Frame decoded;
  if (is_down() || !decode(frame, decoded)) return;
  const FrameFate fate = injector_.on_frame(index_, frame.peer, kinds_of(decoded.prefix));
  const bool is_report = decoded.prefix.type == core::FrameType::report;
  const std::uint64_t data_size = decoded.prefix.type == core::FrameType::fragment
                                      ? decoded.body<core::FragmentBody>().length
                                      : frame.payload.size;

  if (!fate.dropped && !is_down()) {
    std::optional<FrameCopy> corrupted;
    if (fate.corrupted) corrupt(corrupted.emplace(frame), fate, data_size > 0);
    const core::Inbound arriving = corrupted ? corrupted->view() : frame;
    for (std::uint32_t copy = 0; copy < fate.copies; ++copy) {
      if (fate.delay > Time::zero()) {
        delayed_.emplace(injector_.now() + fate.delay, arriving);
      } else {
        pass_on(arriving, is_report, data_size);
      }
    }
    injector_.excuse_until(fate.delay > Time::zero() && !is_report ? injector_.now() + fate.delay : Time());
  }
  injector_.after_frame();
}

void FaultyRail::corrupt(FrameCopy& frame, const FrameFate& fate, bool has_data) {
  if (fate.corrupted == FramePart::header || !has_data) {
    flip_bit(frame.header, fate.dice);
  } else if (!frame.payload.empty()) {
    flip_bit(frame.payload, fate.dice);
  } else {
    frame.damaged = true;
    ++marked_damaged_;
  }
}

void FaultyRail::pass_on(const core::Inbound& frame, bool is_report, std::uint64_t data_size) {
  const Time now = injector_.now();
  Time not_before{};
  if (!is_report && now < condition().slow_until) {
    if (!bandwidth_to_.contains(frame.peer)) connect(frame.peer);
    const double rate = bandwidth_to_[frame.peer] / condition().slowdown;
    not_before = slow_link_free_at_ =
        std::max(slow_link_free_at_, now) + core::transfer_time(frame.header.size + data_size, rate);
  }
  // Reports overtake a slow rail's data, as they overtake any.
  if (is_stalled() || not_before > now || (!is_report && !held_.empty())) {
    held_.push_back(
        {.kind = Held::Kind::frame, .peer = frame.peer, .not_before = not_before, .frame = FrameCopy(frame)});
  } else {
    listener_->on_frame(frame);
  }
}

void FaultyRail::on_freed(Rank peer, core::Path path) {
  const Held news{.kind = Held::Kind::freed, .peer = peer, .path = path};
  is_stalled() || !held_.empty() ? held_.push_back(news) : hand_over(news);
}

void FaultyRail::on_sent(Rank peer, core::Token token) {
  const Held news{.kind = Held::Kind::sent, .peer = peer, .token = token};
  is_stalled() ? held_.push_back(news) : hand_over(news);
}

void FaultyRail::on_got(Rank peer, core::Token token) {
  const Held news{.kind = Held::Kind::got, .peer = peer, .token = token};
  is_stalled() ? held_.push_back(news) : hand_over(news);
}

void FaultyRail::hand_over(const Held& held) {
  switch (held.kind) {
  case Held::Kind::frame:
    if (!is_down()) listener_->on_frame(held.frame->view());
    break;
  case Held::Kind::freed: listener_->on_freed(held.peer, held.path); break;
  case Held::Kind::sent: listener_->on_sent(held.peer, held.token); break;
  case Held::Kind::got: listener_->on_got(held.peer, held.token); break;
  }
}

void FaultyRail::release_what_is_due() {
  if (is_stalled()) return;
  const Time now = injector_.now();
  for (const Rank peer : std::exchange(turned_away_, {})) listener_->on_room(peer);
  for (; !held_.empty() && (held_.front().not_before <= now || condition().slow_until <= now);
       held_.pop_front()) {
    hand_over(held_.front());
  }
  if (held_.empty()) slow_link_free_at_ = {};
  for (; !delayed_.empty() && delayed_.begin()->first <= now; delayed_.erase(delayed_.begin())) {
    if (!is_down()) listener_->on_frame(delayed_.begin()->second.view());
  }
}

Time FaultyRail::next_release() const {
  if (!failures_.empty() || condition().failure_to_report) return injector_.now();
  Time next = turned_away_.empty() ? core::never : injector_.now();
  if (!held_.empty()) next = std::min({next, held_.front().not_before, condition().slow_until});
  if (!delayed_.empty()) next = std::min(next, delayed_.begin()->first);
  return std::max({next, condition().stalled_until, injector_.now()});
}

} // namespace twinrail::models
