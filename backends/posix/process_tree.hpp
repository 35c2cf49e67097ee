#pragma once

#include <sys/types.h>

#include <fstream>
#include <string>

namespace twinrail::backends {

/// Zero if there is no such process.
inline pid_t parent_of(const std::string& process_id) {
  std::ifstream status("/proc/" + process_id + "/status");
  pid_t parent = 0;
  for (std::string word; status >> word && !(word == "PPid:" && status >> parent);) {}
  return parent;
}

} // namespace twinrail::backends
