#include "reports/listing/message_events.hpp"

#include <fmt/core.h>

#include <charconv>

#include "core/channel/ack_window.hpp"
#include "core/status.hpp"

namespace twinrail::reports::listing {

using core::FrameType;
using core::Rank;
using trace::Event;
using trace::Field;
using trace::Kind;

std::string MessageName::text() const {
  std::string text = fmt::format("{}:{}:{}", from, to, ordinal);
  if (context != 0 || tag != core::any_tag) text += fmt::format(":{}", context);
  return tag != core::any_tag ? fmt::format("{}:{}", text, tag) : text;
}

std::optional<MessageName> MessageName::parse(const std::string& text) {
  std::array<std::uint32_t, 5> parts{0, 0, 0, 0, static_cast<std::uint32_t>(core::any_tag)};
  const char* next = text.data();
  const char* end = next + text.size();
  for (std::size_t count = 1; count <= parts.size(); ++count) {
    const auto [stop, error] = std::from_chars(next, end, parts[count - 1]);
    if (error != std::errc() || (stop == end ? count < 3 : *stop != ':') || parts[3] > UINT16_MAX) break;
    if (stop == end)
      return MessageName{static_cast<Rank>(parts[0]), static_cast<Rank>(parts[1]), parts[2],
                         static_cast<core::Context>(parts[3]), static_cast<core::Tag>(parts[4])};
    next = stop + 1;
  }
  return std::nullopt;
}

std::optional<core::Frame> frame_of(const Event& event) {
  if (!layout_of(event.kind).has_header) return std::nullopt;
  const bool is_put = event.kind == Kind::transmit && event.as<trace::Way>(Field::path) == trace::Way::put;
  core::Frame frame;
  return core::decode({0, event.header.bytes(), {nullptr, is_put ? 0 : event.as<std::uint64_t>(Field::size)}},
                      frame)
             ? std::optional(frame)
             : std::nullopt;
}

// Names

MessageName MessageResolver::name_for(Rank from, Rank to, const core::Envelope& envelope,
                                      core::Sequence ordinal) const {
  return {from, to, ordinal, envelope.context,
          static_cast<core::Tag>(parameters_.ordering_key(envelope).tag)};
}

std::optional<MessageName> MessageResolver::look_up(const Alias& alias) const {
  const auto found = aliases_.find(alias);
  return found != aliases_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<MessageName> MessageResolver::take(const Alias& alias) {
  const auto found = aliases_.extract(alias);
  return found ? std::optional(found.mapped()) : std::nullopt;
}

std::optional<MessageName> MessageResolver::message_of(const Event& event) {
  const Rank self = event.rank;
  const auto peer = event.as<Rank>(Field::peer);
  switch (event.kind) {
  case Kind::send: {
    MessageName name = name_for(self, peer, event.envelope(), 0);
    name.ordinal = sent_so_far_[name]++;
    return aliases_[{Handle::send_request, self, self, peer, event[Field::request]}] = name;
  }
  case Kind::complete: {
    if (const auto sent = take({Handle::send_request, self, self, peer, event[Field::request]})) return sent;
    // A receive that failed may have had no message.
    if (event.as<core::Error>(Field::error) > core::Error::truncated && event[Field::size] == 0)
      return std::nullopt;
    return name_for(peer, self, event.envelope(), event.as<core::Sequence>(Field::ordinal));
  }
  case Kind::sent: return take({Handle::transfer, self, self, peer, event[Field::token]});
  case Kind::get: return look_up({Handle::get, self, peer, self, event[Field::token]});
  case Kind::got: return take({Handle::get, self, peer, self, event[Field::token]});
  default: break;
  }

  const auto frame = frame_of(event);
  const auto message = frame ? message_in(event, *frame) : std::nullopt;
  if (message && event.kind == Kind::transmit && event.as<trace::Way>(Field::path) != trace::Way::control)
    aliases_[{Handle::transfer, self, self, peer, event[Field::token]}] = *message;
  return message;
}

std::optional<MessageName> MessageResolver::message_in(const Event& event, const core::Frame& frame) {
  // A clear-to-send goes against its message.
  const bool is_sender = (event.kind == Kind::transmit) != (frame.prefix.type == FrameType::clear_to_send);
  const Rank from = is_sender ? event.rank : event.as<Rank>(Field::peer);
  const Rank to = is_sender ? event.as<Rank>(Field::peer) : event.rank;
  const auto alias = [&](Handle handle, std::int64_t value) {
    return Alias{handle, event.rank, from, to, value};
  };
  std::optional<MessageName> name;
  if (frame.prefix.type == FrameType::clear_to_send) {
    const auto clearance = frame.body<core::ClearToSendBody>();
    name = look_up(alias(Handle::send, clearance.send_handle));
    if (name) aliases_[alias(Handle::receive, clearance.receive_handle)] = *name;
  } else if (frame.prefix.type == FrameType::fragment) {
    const auto fragment = frame.body<core::FragmentBody>();
    name = look_up(alias(Handle::receive, fragment.receive_handle));
    // A get's transfer id is its frame's number. Only those of one window can be under way.
    if (name && !is_sender && fragment.movement == core::Movement::get) {
      aliases_.erase(alias(Handle::get, frame.prefix.number - core::max_ack_window));
      aliases_[alias(Handle::get, frame.prefix.number)] = *name;
    }
  } else if (frame.prefix.type != FrameType::ack) {
    const auto first = frame.body<core::RendezvousBody>();
    name = name_for(from, to, {0, frame.tag(), first.message.context},
                    first.message.order - parameters_.first_sequence);
    if (frame.prefix.type == FrameType::rendezvous) aliases_[alias(Handle::send, first.send_handle)] = *name;
  }
  return name;
}

// One message

void MessageEvents::consider(const Event& event, const std::optional<MessageName>& message) {
  const std::uint64_t position = considered_++;
  const bool is_its_own = message == subject_;
  const bool is_its_verdict = event.kind == Kind::bad_sum && being_checked_at_ == event.rank;
  being_checked_at_ = is_its_own ? std::optional(event.rank) : std::nullopt;
  const auto frame = frame_of(event);
  const bool is_its_ack = frame && event.kind == Kind::arrive && acks_one_of_its_frames(event, *frame);
  if (is_its_own || is_its_verdict || is_its_ack) chosen_[position] = {event, message};
  if (is_its_own && frame && event.kind == Kind::transmit && frame->prefix.has(core::flag::numbered))
    unacked_.push_back({event.rank, frame->prefix.number});

  if (is_its_own && event.kind == Kind::send) tag_ = event[Field::tag];
  if (event.rank != subject_.to) return;
  if (event.kind == Kind::receive || event.kind == Kind::claim || event.kind == Kind::probe)
    receives_[event[Field::request]] = {position, {event, subject_}};
  if (event.kind != Kind::complete) return;
  if (const auto receive = receives_.extract(event[Field::request]); receive && is_its_own) {
    chosen_.insert(receive.mapped());
    was_received_ = was_received_ || receive.mapped().second.event.kind != Kind::probe;
  }
}

bool MessageEvents::acks_one_of_its_frames(const Event& event, const core::Frame& frame) {
  const core::Sequence expected = frame.prefix.next_expected;
  return std::erase_if(unacked_, [&](const Numbered& sent) {
           if (event.rank != sent.sender ||
               event[Field::peer] != (sent.sender == subject_.from ? subject_.to : subject_.from))
             return false;
           if (core::precedes(sent.number, expected)) return true;
           const std::size_t group = (sent.number - core::group_start(expected)) / core::group_size;
           return frame.prefix.type == FrameType::ack && group < core::max_groups &&
                  (frame.body<core::AckBody>().masks[group] >> sent.number % core::group_size & 1U) != 0;
         }) > 0;
}

std::vector<NamedEvent> MessageEvents::events() const {
  std::map<std::uint64_t, NamedEvent> chosen = chosen_;
  // Which of these receives would have taken the message depends on other messages, so they are not labelled
  // with it.
  for (const auto& [request, receive] : receives_) {
    const Event& call = receive.second.event;
    const core::Envelope wanted = call.envelope();
    const bool fits =
        tag_ && wanted.context == subject_.context &&
        (wanted.peer == core::any_source || wanted.peer == subject_.from) &&
        core::TagFilter(wanted.tag, call.kind != Kind::probe ? call[Field::ignore] : 0).fits(*tag_);
    if (fits && !was_received_) chosen[receive.first] = {receive.second.event};
  }
  std::vector<NamedEvent> events;
  events.reserve(chosen.size());
  for (const auto& [position, event] : chosen) events.push_back(event);
  return events;
}

} // namespace twinrail::reports::listing
