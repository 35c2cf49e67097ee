#pragma once

// Sizes, times and rates as people type them. The parsers throw std::invalid_argument with the fix.

#include <optional>
#include <string>
#include <string_view>

#include "core/types.hpp"

namespace twinrail::scenarios {

/// Also removes the no-break and thin spaces that come with text pasted from a paper.
std::string_view trim(std::string_view text);

/// Nothing unless it is only digits.
std::optional<std::uint64_t> whole_number_in(std::string_view text);

double parse_number(std::string_view text);
double parse_bytes(std::string_view text);
double parse_seconds(std::string_view text);
double parse_bytes_per_second(std::string_view text);
double parse_flops_per_second(std::string_view text);

// The shortest usual spelling that parses to exactly the same value.
std::string spell_size(std::uint64_t bytes);
std::string spell_time(core::Time time);
std::string spell_rate(double bytes_per_second);

} // namespace twinrail::scenarios
