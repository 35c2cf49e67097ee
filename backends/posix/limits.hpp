#pragma once

#include <cstdint>
#include <optional>

namespace twinrail::backends {

/// In bytes. Nothing if this process may lock any amount.
std::optional<std::uint64_t> locked_memory_limit();

/// For a process that has a socket for each rank.
void allow_many_open_files();

} // namespace twinrail::backends
