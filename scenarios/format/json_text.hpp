#pragma once

// From a file to JSON, strictly. Both functions throw InputError.

#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <string>

namespace twinrail::scenarios {

inline constexpr std::size_t largest_file = std::size_t{256} << 20U;
inline constexpr std::size_t deepest_nesting = 32;

std::string read_text(const std::filesystem::path& file);

/// Allows comments, and refuses a key that is given twice. `origin` names the text in messages.
nlohmann::json parse_json(std::string_view text, const std::string& origin);

} // namespace twinrail::scenarios
