#include "reports/listing/listing.hpp"

#include <deque>

#include "core/observer.hpp"

namespace twinrail::reports::listing {
namespace {

using trace::Cursor;
using trace::Event;
using trace::Kind;
using trace::Trace;

constexpr std::size_t events_of_context = 6;

std::optional<Difference> compare_stream(const Trace& expected, const Trace& actual, const Setting& setting,
                                         std::uint32_t stream) {
  // Real ranks take different times to open their rails.
  const core::Time shift = common_start(expected, stream) - common_start(actual, stream);
  Cursor one(expected, stream);
  Cursor other(actual, stream);
  const auto are_alike = [&](const Event& a, const Event& b) {
    return a.rank == b.rank && a.at == b.at + shift &&
           a.agrees_with(b, sets_the_time(a.kind) ? 0 : layout_of(a.kind).count);
  };
  for (;; one.advance(), other.advance()) {
    // A turn that is at another time shows in its events, which say more.
    for (Cursor* cursor : {&one, &other}) {
      while (cursor->get() != nullptr && cursor->get()->kind == Kind::turn) cursor->advance();
    }
    if (one.get() == nullptr || other.get() == nullptr || !are_alike(*one.get(), *other.get())) break;
  }
  if (one.get() == nullptr && other.get() == nullptr) return std::nullopt;
  Event shifted = other.get() != nullptr ? *other.get() : Event();
  shifted.at += shift;
  return difference_at(expected, setting, stream, one.position(), one.get(),
                       other.get() != nullptr ? &shifted : nullptr);
}

} // namespace

bool Filter::passes(const Event& event) const {
  return event.at >= from && event.at <= until &&
         (ranks.empty() || std::ranges::count(ranks, event.rank) > 0) &&
         (kinds.empty() ? event.kind != Kind::turn : std::ranges::any_of(kinds, [&](const std::string& kind) {
           return is_of_kind(event, kind);
         }));
}

void list(const Trace& trace, const Setting& setting, const Filter& filter,
          const std::function<bool(const NamedEvent&)>& show) {
  MessageResolver resolver(setting.parameters);
  MessageEvents story(filter.message.value_or(MessageName()));
  trace::MergedCursor cursor(trace);
  for (const Event* next = cursor.next(); next != nullptr;) {
    const Event event = *next;
    next = cursor.next();
    // Nothing that a damaged header says can be believed.
    const bool is_garbled =
        next != nullptr && next->kind == Kind::bad_sum &&
        next->as<core::ChecksumHook::Part>(trace::Field::part) == core::ChecksumHook::Part::header;
    const auto message = is_garbled ? std::nullopt : resolver.message_of(event);
    if (filter.message) {
      story.consider(is_garbled ? *next : event, message);
    } else if (filter.passes(event) && !show({event, message})) {
      return;
    }
  }
  for (const NamedEvent& told : story.events()) {
    if (filter.passes(told.event) && !show(told)) return;
  }
}

Difference difference_at(const Trace& trace, const Setting& setting, std::uint32_t stream,
                         std::uint64_t position, const Event* expected, const Event* actual) {
  const core::Time start = common_start(trace, stream);
  const core::Rank rank = (expected != nullptr ? expected : actual)->rank;
  const auto tell = [start](MessageResolver& resolver, Event event) {
    event.at -= start;
    return NamedEvent{event, resolver.message_of(event)};
  };
  MessageResolver resolver(setting.parameters);
  std::deque<NamedEvent> recent;
  for (Cursor cursor(trace, stream); cursor.position() < position; cursor.advance()) {
    if (cursor.get()->rank != rank || cursor.get()->kind == Kind::turn) continue;
    recent.push_back(tell(resolver, *cursor.get()));
    if (recent.size() > events_of_context) recent.pop_front();
  }

  Difference difference{{recent.begin(), recent.end()}};
  if (MessageResolver copy = resolver; expected != nullptr) difference.expected = tell(copy, *expected);
  if (actual != nullptr) difference.actual = tell(resolver, *actual);
  if (expected != nullptr && actual != nullptr) difference.keys = differing_keys(*expected, *actual, setting);
  return difference;
}

void keep_earlier(std::optional<Difference>& earliest, std::optional<Difference> another) {
  if (another && (!earliest || another->either().at < earliest->either().at)) earliest = std::move(another);
}

std::optional<Difference> first_difference(const Trace& expected, const Trace& actual,
                                           const Setting& setting) {
  std::optional<Difference> earliest;
  for (std::uint32_t stream = 0; stream < std::max(expected.opening().streams, actual.opening().streams);
       ++stream)
    keep_earlier(earliest, compare_stream(expected, actual, setting, stream));
  return earliest;
}

} // namespace twinrail::reports::listing
