#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "backends/posix/descriptor.hpp"

namespace twinrail::runtime {

/// A launcher such as mpirun, under a guard process. When this object or this process ends, in whatever way,
/// the guard kills all that the launcher has started here and removes the job's folder.
class LauncherProcess {
public:
  struct Setup {
    std::string command; ///< For the shell.
    std::vector<std::string> arguments;
    std::map<std::string, std::string> environment;
    std::filesystem::path folder;
    bool shows_output = true;
  };

  explicit LauncherProcess(const Setup& setup);
  LauncherProcess(const LauncherProcess&) = delete;
  LauncherProcess& operator=(const LauncherProcess&) = delete;
  /// Returns once they are all gone.
  ~LauncherProcess();

  /// As `waitpid` gives it. Nothing if the launcher does not end within this time.
  std::optional<int> wait_status(std::chrono::milliseconds within = {});
  /// The start of its output, if that is not shown.
  std::string hidden_output() const;

private:
  backends::Descriptor output_;
  backends::Descriptor to_guard_;
  pid_t guard_ = 0;
  std::optional<int> status_;
};

} // namespace twinrail::runtime
