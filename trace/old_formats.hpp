#pragma once

// How the events of released formats differ from today's. The codec converts them as it reads.

#include "trace/event.hpp"

namespace twinrail::trace {

inline constexpr std::uint32_t format_version = 2;

/// The fields that a trace of that version stores for an event of this kind.
std::span<const Field> stored_fields(Kind kind, std::uint32_t version);
/// Gives an event that was stored in format 1 today's fields, and its header today's layout.
void upgrade_from_format_1(Event& event);

} // namespace twinrail::trace
