#pragma once

#include <string>
#include <vector>

namespace twinrail::reports {

/// What `doctor` found out about one backend.
struct Checkup {
  std::string backend;
  bool works = false;
  std::string problem; ///< Why not, and the fix.
  std::vector<std::string> devices;
  /// What works less well than it could, each with its fix.
  std::vector<std::string> warnings;
};

std::string to_json(const Checkup& checkup);

} // namespace twinrail::reports
