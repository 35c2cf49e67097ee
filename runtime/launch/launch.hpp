#pragma once

#include "backends/launch/launcher.hpp"
#include "runtime/launch/rank_sockets.hpp"
#include "runtime/launch/run.hpp"

namespace twinrail::runtime {

struct LaunchOptions {
  core::Time timeout = std::chrono::seconds(60); ///< How long a rank may keep the others waiting.
  backends::DeviceWish device;                   ///< On which the lead listens for them.
};

/// How this process was started: alone, or by a launcher as one rank of a job. Under a launcher every rank
/// makes the same calls, and all get the same outcome; but an exception has its message only on the lead.
class Launch {
public:
  explicit Launch(LaunchOptions options) : options_(std::move(options)) {}
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  /// Joins the launcher's job, if there is one. A simulation never does, so that tasks can each run their
  /// own. Throws InputError and Unavailable.
  void join(scenarios::Backend backend);

  /// The one that prints and writes.
  bool is_lead() const { return !launcher_ || launcher_->rank() == 0; }

  /// Takes a step that may throw on some ranks only. If it does, this throws on all.
  void together(const std::function<void()>& step) const;
  /// Throws InputError, saying what each has and then the fix, unless all ranks have the same.
  void require_same(const std::string& own, std::string_view fix) const;

  /// Off the lead, the result has nothing but `passed`.
  Run run(const scenarios::Scenario& scenario, const ProgressListener& on_progress = {}) const;

  bool is_launched() const { return launcher_ != nullptr; }

  // Only under a launcher.
  core::Rank rank() const { return launcher_->rank(); }
  core::Rank ranks() const { return launcher_->ranks(); }
  RankSockets& sockets() const { return *sockets_; }

private:
  void meet();
  void require_same_scenario(const scenarios::Scenario& scenario) const;
  std::string on_lead(std::string message) const { return is_lead() ? std::move(message) : ""; }

  std::unique_ptr<backends::Launcher> launcher_;
  std::unique_ptr<RankSockets> sockets_;
  LaunchOptions options_;
};

} // namespace twinrail::runtime
