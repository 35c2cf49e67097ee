#pragma once

#include <string>
#include <vector>

namespace twinrail::scenarios {

inline constexpr std::size_t most_listed_values = 1'000'000;

/// The values of a list as it is typed on a command line, each as --set would take it. Commas part them,
/// except within brackets or quotes. `A..B` doubles from A up to B, and `A..B:S` adds S.
/// Throws std::invalid_argument with the fix.
std::vector<std::string> expand_values(std::string_view list);

} // namespace twinrail::scenarios
