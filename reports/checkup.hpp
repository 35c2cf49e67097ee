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

/// What `conform` found out about one clause of a rail's contract.
struct ClauseVerdict {
  std::string name;
  std::string problem; ///< Empty if it holds.
};

std::string to_json(const Checkup& checkup);
std::string to_json(const ClauseVerdict& verdict);

} // namespace twinrail::reports
