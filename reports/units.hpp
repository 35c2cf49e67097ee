#pragma once

// Quantities for people to read, rounded to four digits.

#include <cstdint>
#include <string>
#include <string_view>

#include "core/types.hpp"

namespace twinrail::reports {

std::string format_size(double bytes);
std::string format_time(double seconds);
std::string format_rate(double bits_per_second);
/// With thousands separators.
std::string format_count(std::uint64_t count);
/// Such as "1 message" or "2,000 messages".
std::string count_of(std::uint64_t count, std::string_view noun);

inline std::string format_size(std::uint64_t bytes) { return format_size(static_cast<double>(bytes)); }
inline std::string format_nanoseconds(double nanoseconds) { return format_time(nanoseconds * 1e-9); }
inline std::string format_time(core::Time time) { return format_time(core::to_seconds(time)); }

} // namespace twinrail::reports
