#include "reports/listing/describe.hpp"

#include <fmt/format.h>

#include "reports/json.hpp"
#include "reports/tags.hpp"

namespace twinrail::reports::listing {
namespace {

using core::FrameType;
using trace::Event;
using trace::Field;

using FlagName = std::pair<std::uint8_t, std::string_view>;
constexpr auto data_flag_names = std::to_array<FlagName>({{core::flag::ack_now, "ack_now"},
                                                          {core::flag::gapless, "gapless"},
                                                          {core::flag::share_used_up, "share_used_up"},
                                                          {core::flag::in_ring, "in_ring"},
                                                          {core::flag::recuttable, "recuttable"},
                                                          {core::flag::more, "more"}});
constexpr auto ack_flag_names = std::to_array<FlagName>({{core::flag::everywhere, "everywhere"},
                                                         {core::flag::gapless, "gapless"},
                                                         {core::flag::probe, "probe"},
                                                         {core::flag::ack, "ack"},
                                                         {core::flag::credit, "credit"},
                                                         {core::flag::ask, "ask"},
                                                         {core::flag::answer, "answer"}});

/// A value that has no name stays a number.
Json named(std::int64_t value, std::initializer_list<std::string_view> names) {
  return value >= 0 && value < std::ssize(names) ? Json(names.begin()[value]) : Json(value);
}

double nanoseconds_in(core::Time time) { return std::chrono::duration<double, std::nano>(time).count(); }

void add_route(const Event& event, Json& json) {
  const auto route = route_of(event);
  json["reaches"] = route.has_value();
  if (!route) return;
  json.update({{"latency_ns", nanoseconds_in(route->latency)},
               {"jitter_ns", nanoseconds_in(route->jitter)},
               {"bandwidth_bps", 8 * route->bandwidth},
               {"can_put", route->can_put},
               {"can_get", route->can_get},
               {"lanes", route->lanes}});
  if (route->is_lossy)
    json.update({{"lossy", true}, {"packet_size", route->packet_size}, {"window", route->window}});
}

std::string in_hex(core::WideTag bits) { return fmt::format("{:#x}", static_cast<std::uint64_t>(bits)); }

void add_tag(core::WideTag tag, core::WideTag ignore, Json& json) {
  const core::Tag shown = program_tag(tag, ignore);
  json["tag"] = shown == core::any_tag ? Json("any") : Json(shown);
  if (tag != core::any_tag && !core::is_plain(tag)) json["wide_tag"] = in_hex(tag);
}

void add_field(const Event& event, Field field, const Setting& setting, Json& json) {
  const std::int64_t value = event[field];
  if (value == Event::unknown) return;
  const auto add = [&](Json shown) {
    json[std::string(trace::field_names[static_cast<std::size_t>(field)])] = std::move(shown);
  };
  switch (field) {
  case Field::rail:
    return add(value >= 0 && value < std::ssize(setting.rail_names)
                   ? Json(setting.rail_names[static_cast<std::size_t>(value)])
                   : Json(value));
  case Field::peer: return add(value == core::any_source ? Json("any") : Json(value));
  case Field::tag:
    return add_tag(
        value,
        event.kind == trace::Kind::receive || event.kind == trace::Kind::claim ? event[Field::ignore] : 0,
        json);
  case Field::ignore: return value != 0 ? add(in_hex(value)) : void();
  case Field::marked: return value != 0 ? add(value) : void();
  case Field::immediate: return value != 0 ? add(static_cast<std::uint64_t>(value)) : void();
  case Field::mode: return add(named(value, {"standard", "synchronous", "buffered", "ready"}));
  case Field::error: return add(named(value, {"none", "truncated", "peer_failed", "cancelled"}));
  case Field::path: return add(named(value, {"queue", "ring", "put", "report", "control", "probe"}));
  case Field::access: return add(named(value, {"read", "write"}));
  case Field::part: return add(named(value, {"header", "data"}));
  case Field::change:
    return add(named(value, {"failover", "rail_restored", "peer_failed", "single_copy_refused"}));
  case Field::slot: return event.as<trace::Way>(Field::path) == trace::Way::ring ? add(value) : void();
  case Field::overdue: json["overdue_ns"] = nanoseconds_in(core::Time(value)); return;
  case Field::duration: json["duration_ns"] = nanoseconds_in(core::Time(value)); return;
  case Field::queued: json["queued_ns"] = nanoseconds_in(core::Time(value)); return;
  case Field::paused: json["paused_ns"] = nanoseconds_in(core::Time(value)); return;
  case Field::answer:
    if (event.kind == trace::Kind::connect) return add_route(event, json);
    return add(event.kind == trace::Kind::ask_busy
                   ? Json(value != 0)
                   : named(value, {"done", "started", "full", "refused", "failed"}));
  case Field::rank:
  case Field::time:
  case Field::latency:
  case Field::jitter:
  case Field::packet_size:
  case Field::window:
  case Field::bandwidth: return;
  default: return add(value);
  }
}

void add_body(const core::Frame& frame, Json& json) {
  if (frame.prefix.type == FrameType::clear_to_send) {
    const auto body = frame.body<core::ClearToSendBody>();
    const std::size_t rails =
        (frame.body_bytes.size - offsetof(core::ClearToSendBody, keys)) / sizeof(core::Key);
    json.update({{"send_handle", body.send_handle},
                 {"receive_handle", body.receive_handle},
                 {"accepted", body.accepted},
                 {"keys", std::vector(body.keys.begin(), body.keys.begin() + rails)}});
  } else if (frame.prefix.type == FrameType::fragment) {
    const auto body = frame.body<core::FragmentBody>();
    json.update({{"receive_handle", body.receive_handle},
                 {"offset", body.offset},
                 {"length", body.length},
                 {"moves", named(static_cast<std::int64_t>(body.movement), {"in_frame", "put", "get"})}});
    if (body.movement == core::Movement::get) json["key"] = body.source.key;
  } else if (frame.prefix.type == FrameType::ack) {
    const auto body = frame.body<core::AckBody>();
    if (body.ring != 0) json["offers_ring"] = body.ring;
    if (body.about_rail != 0) json["about_rail"] = body.about_rail - 1;
    if (frame.prefix.has(core::flag::probe)) json["spent"] = body.spent;
    for (const std::uint64_t mask : std::span(body.masks).first(frame.mask_count()))
      json["masks"].push_back(fmt::format("{:016x}", mask));
  } else {
    const auto body = frame.body<core::RendezvousBody>();
    add_tag(frame.tag(), 0, json);
    if (frame.immediate() != 0) json["immediate"] = frame.immediate();
    json.update({{"context", body.message.context}, {"order", body.message.order}});
    if (frame.prefix.type == FrameType::rendezvous)
      json.update({{"length", body.length}, {"send_handle", body.send_handle}});
  }
}

void add_frame(const core::Frame& frame, const Setting& setting, Json& json) {
  const core::Prefix& prefix = frame.prefix;
  const bool is_ack = prefix.type == FrameType::ack;
  const bool has_positions = setting.protocol_revision > 1;
  if (prefix.has(core::flag::numbered)) json["number"] = prefix.number;
  if (has_positions && !is_ack) json["position"] = prefix.position;
  add_body(frame, json);
  json.update({{"next_expected", prefix.next_expected}, {"freed", prefix.freed}});
  if (has_positions && is_ack) json["control_freed"] = prefix.control_freed();
  if (!has_positions || is_ack) json["released"] = prefix.eager_granted();
  if (has_positions && is_ack && prefix.marked_bytes() != 0) json["marked_so_far"] = prefix.marked_bytes();
  json["epoch"] = prefix.epoch;
  for (const auto& [flag, name] : is_ack ? std::span<const FlagName>(ack_flag_names) : data_flag_names) {
    if (prefix.has(flag)) json["flags"].push_back(name);
  }
}

/// All but the time, the rank and the message.
Json details_of(const Event& event, const Setting& setting) {
  const trace::Layout& layout = layout_of(event.kind);
  Json json{{"kind", layout.name}};
  const auto frame = frame_of(event);
  if (layout.has_header)
    json["frame"] = frame ? frame_names[static_cast<std::size_t>(frame->prefix.type)] : "malformed";
  for (const Field field : layout.fields()) add_field(event, field, setting, json);
  if (frame) add_frame(*frame, setting, json);
  return json;
}

/// Names keep their quotes unless they are one plain word.
std::string word_for(const Json& value) {
  if (value.is_array()) {
    std::vector<std::string> words;
    for (const Json& item : value) words.push_back(word_for(item));
    return fmt::format("{}", fmt::join(words, ","));
  }
  const auto* text = value.get_ptr<const std::string*>();
  const auto is_plain = [](unsigned char letter) { return letter > ' ' && letter != 0x7f && letter != '"'; };
  return text != nullptr && std::ranges::all_of(*text, is_plain) ? *text : text_of(value);
}

} // namespace

std::string to_text(const NamedEvent& told, const Setting& setting) {
  std::string text = fmt::format("{:14.3f} µs  rank {}  {:<9}", nanoseconds_in(told.event.at) / 1e3,
                                 told.event.rank, layout_of(told.event.kind).name);
  const Json details = details_of(told.event, setting);
  for (const auto& [key, value] : details.items()) {
    // These are nearly always zero, and the line is long enough.
    const bool goes_without_saying =
        key == "kind" ||
        (value == 0 && (key == "context" || key == "epoch" || key == "lane" || key == "token"));
    if (!goes_without_saying)
      text += key == "frame" ? " " + word_for(value) : fmt::format(" {}={}", key, word_for(value));
  }
  return told.message ? text + " message=" + told.message->text() : text;
}

std::string to_json(const NamedEvent& told, const Setting& setting) {
  Json json{{"at_ns", nanoseconds_in(told.event.at)}, {"rank", told.event.rank}};
  json.update(details_of(told.event, setting));
  if (told.message) json["message"] = told.message->text();
  return text_of(json);
}

std::vector<std::string> differing_keys(const Event& one, const Event& other, const Setting& setting) {
  Event as_far_as_known = one;
  for (const Field field : layout_of(other.kind).fields()) {
    if (other[field] == Event::unknown) as_far_as_known[field] = Event::unknown;
  }
  const Json first = details_of(as_far_as_known, setting);
  const Json second = details_of(other, setting);
  std::vector<std::string> keys;
  Json both = first;
  both.update(second);
  for (const auto& item : both.items()) {
    if (first.value(item.key(), Json()) == second.value(item.key(), Json())) continue;
    // Events of different sorts differ in nearly everything.
    if (item.key() == "kind" || item.key() == "frame") return {item.key()};
    keys.push_back(item.key());
  }
  if (one.rank != other.rank) keys.emplace_back("rank");
  if (one.at != other.at) keys.emplace_back("at_ns");
  return keys;
}

std::vector<std::string> kind_names() {
  std::vector<std::string> names(frame_names.begin() + 1, frame_names.end());
  names.insert(names.end(), {"ack", "credit"});
  for (const trace::Layout& layout : trace::layouts) names.emplace_back(layout.name);
  return names;
}

bool is_of_kind(const Event& event, std::string_view kind_name) {
  if (layout_of(event.kind).name == kind_name) return true;
  const auto frame = frame_of(event);
  return frame && (frame_names[static_cast<std::size_t>(frame->prefix.type)] == kind_name ||
                   (kind_name == "ack" && frame->prefix.is_ack_frame_with(core::flag::ack)) ||
                   (kind_name == "credit" && frame->prefix.is_ack_frame_with(core::flag::credit)));
}

} // namespace twinrail::reports::listing
