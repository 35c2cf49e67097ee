#include "trace/event.hpp"

namespace twinrail::trace {
namespace {

// The bits of a connect's answer. The number of lanes takes 16 of them.
constexpr std::int64_t reaches = 1;
constexpr std::int64_t can_put = 2;
constexpr std::int64_t can_get = 4;
constexpr std::int64_t lane = 8;
constexpr std::int64_t is_lossy = lane << 16U;
constexpr std::int64_t prefers_single_packets = 2 * is_lossy;
constexpr std::int64_t reorders = 4 * is_lossy;
constexpr std::int64_t sends_inline = 8 * is_lossy;

} // namespace

bool Event::agrees_with(const Event& other, std::size_t fields) const {
  const Layout& layout = layout_of(kind);
  return kind == other.kind && (!layout.has_header || header == other.header) &&
         std::ranges::all_of(layout.fields().first(fields),
                             [&](Field field) { return (*this)[field] == other[field]; });
}

std::int64_t abilities_of(const std::optional<core::Route>& route) {
  if (!route) return 0;
  return reaches + (route->can_put ? can_put : 0) + (route->can_get ? can_get : 0) + route->lanes * lane +
         (route->is_lossy ? is_lossy : 0) + (route->prefers_single_packets ? prefers_single_packets : 0) +
         (route->reorders ? reorders : 0) + (route->sends_inline ? sends_inline : 0);
}

std::optional<core::Route> route_of(const Event& connect) {
  const std::int64_t abilities = connect[Field::answer];
  if ((abilities & reaches) == 0) return std::nullopt;
  return core::Route{connect.as<core::Time>(Field::latency),
                     std::bit_cast<double>(connect[Field::bandwidth]),
                     connect.as<core::Time>(Field::jitter),
                     (abilities & can_put) != 0,
                     (abilities & can_get) != 0,
                     static_cast<core::Lane>(abilities / lane),
                     (abilities & is_lossy) != 0,
                     (abilities & prefers_single_packets) != 0,
                     connect.as<std::uint32_t>(Field::packet_size),
                     connect.as<std::uint32_t>(Field::window),
                     (abilities & reorders) != 0,
                     (abilities & sends_inline) != 0};
}

} // namespace twinrail::trace
