#pragma once

// From text to JSON, strictly. Throws InputError.

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace twinrail::scenarios {

inline constexpr std::size_t deepest_nesting = 32;

/// Allows comments, and refuses a key that is given twice. `origin` names the text in messages.
nlohmann::json parse_json(std::string_view text, const std::string& origin);

} // namespace twinrail::scenarios
