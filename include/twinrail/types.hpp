#pragma once

#include <chrono>
#include <cstdint>

namespace twinrail {

using Rank = std::int32_t;
using Tag = std::int32_t;
/// Messages match only within one context, as within one MPI communicator.
using Context = std::uint16_t;
using Seconds = std::chrono::duration<double>;

inline constexpr Rank any_source = -1;
inline constexpr Tag any_tag = -1;

} // namespace twinrail
