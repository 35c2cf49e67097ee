#include "backends/posix/limits.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace twinrail::backends {

std::optional<std::uint64_t> locked_memory_limit() {
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  return locked.rlim_cur != RLIM_INFINITY ? std::optional(locked.rlim_cur) : std::nullopt;
}

void allow_many_open_files() {
  constexpr rlim_t plenty = rlim_t{1} << 16U;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, plenty));
  setrlimit(RLIMIT_NOFILE, &files);
}

} // namespace twinrail::backends
