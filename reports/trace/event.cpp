#include "reports/trace/event.hpp"

namespace twinrail::reports::trace {
namespace {

/// Past the end of any simulation, and far enough from overflow for the core's timers.
constexpr core::Time latest = std::chrono::hours(24 * 51);

// The bits of a connect's answer. The number of lanes is above them.
constexpr std::int64_t reaches = 1;
constexpr std::int64_t can_put = 2;
constexpr std::int64_t can_get = 4;
constexpr std::int64_t lane = 8;

core::Bytes take(core::Bytes& bytes, std::uint64_t size) {
  if (size > bytes.size) throw BadTrace("an event runs past the end of its block");
  return std::exchange(bytes, bytes.slice(size, bytes.size - size)).slice(0, size);
}

std::uint64_t decode_number(core::Bytes& bytes) {
  std::uint64_t bits = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto next = std::to_integer<std::uint64_t>(*take(bytes, 1).data);
    bits |= (next & 0x7fU) << shift;
    if (next < 0x80) return bits >> 1U ^ (0 - (bits & 1U));
  }
  throw BadTrace("a number has more than 64 bits");
}

} // namespace

bool Event::agrees_with(const Event& other, std::size_t fields) const {
  const Layout& layout = layout_of(kind);
  return kind == other.kind && (!layout.has_header || header == other.header) &&
         std::ranges::all_of(layout.fields().first(fields),
                             [&](Field field) { return (*this)[field] == other[field]; });
}

std::int64_t abilities_of(const std::optional<core::Route>& route) {
  return route
             ? reaches + (route->can_put ? can_put : 0) + (route->can_get ? can_get : 0) + route->lanes * lane
             : 0;
}

std::optional<core::Route> route_of(const Event& connect) {
  const std::int64_t abilities = connect[Field::answer];
  if ((abilities & reaches) == 0) return std::nullopt;
  return core::Route{connect.as<core::Time>(Field::latency),
                     std::bit_cast<double>(connect[Field::bandwidth]),
                     connect.as<core::Time>(Field::jitter),
                     (abilities & can_put) != 0,
                     (abilities & can_get) != 0,
                     static_cast<core::Lane>(abilities / lane)};
}

void EventCodec::decode(core::Bytes& bytes, Event& event) {
  const auto kind = std::to_integer<std::size_t>(*take(bytes, 1).data);
  if (kind >= layouts.size()) throw BadTrace("an event is of no known kind");
  event.kind = static_cast<Kind>(kind);
  for (std::uint64_t* last = last_values_[kind].data(); const Field field : layouts[kind].fields())
    event[field] = static_cast<std::int64_t>(*last++ += decode_number(bytes));
  if (layouts[kind].has_header) {
    const std::uint64_t size = decode_number(bytes);
    if (size > core::max_header) throw BadTrace("a frame's header is too long");
    BareHeader::Words& words = last_header(event.kind);
    for (std::uint64_t change = 0, index = 0; index * sizeof(change) < size; ++index) {
      std::memcpy(&change, take(bytes, sizeof(change)).data, sizeof(change));
      words[index] += change;
    }
    event.header.assign({reinterpret_cast<const std::byte*>(words.data()), size});
  }
  if (!sets_the_time(event.kind)) return;
  event.rank = event.as<core::Rank>(Field::rank);
  event.at = event.as<core::Time>(Field::time);
  if (event.at < core::Time() || event.at > latest) throw BadTrace("a time is out of range");
}

} // namespace twinrail::reports::trace
