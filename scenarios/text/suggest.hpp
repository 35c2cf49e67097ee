#pragma once

#include <span>
#include <string>

namespace twinrail::scenarios {

/// "did you mean ...?" if one of the words is close, and otherwise the list of them.
std::string suggest(std::string_view typed, std::span<const std::string_view> known);

} // namespace twinrail::scenarios
