#pragma once

#include <cstddef>

namespace twinrail::backends {

/// Asks the kernel to back the next `bytes` that this process allocates with huge pages. Memory is taken only
/// as it is used, but none is given back afterwards. It is advice, and does nothing under `ulimit -v`.
void prefer_huge_pages(std::size_t bytes);

} // namespace twinrail::backends
