#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/types.hpp"

namespace twinrail::backends {

/// The job was started in a way that cannot work. The message has the fix.
class BadLaunch : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// The program that started this process as one of a job's ranks, such as mpirun or srun. It lets them meet.
class Launcher {
public:
  static bool offers_pmix();
  /// Null for a process that was started alone. Throws BadLaunch and Unavailable.
  static std::unique_ptr<Launcher> detect();
  /// Waits a little for the other ranks, since a launcher may end them all when one exits with an error.
  virtual ~Launcher() = default;

  virtual core::Rank rank() const = 0;
  virtual core::Rank ranks() const = 0;

  /// Returns what each rank gave, and throws Unavailable to name those that gave nothing in time. A launcher
  /// keeps all of it until the job ends, and sends it again each time, so this is for meeting only.
  virtual std::vector<std::string> exchange(const std::string& own, core::Time timeout) = 0;
  /// Some ranks are gone, so this one should not wait for them when it leaves.
  virtual void leave_at_once() = 0;
};

std::unique_ptr<Launcher> join_by_pmix();

/// Such as "rank 3, rank 5", and of many only the first few.
std::string name_ranks(std::span<const core::Rank> ranks);

} // namespace twinrail::backends
