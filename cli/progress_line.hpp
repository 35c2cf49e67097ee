#pragma once

#include <chrono>

#include "cli/cli.hpp"

namespace twinrail::cli {

/// One line on a terminal that rewrites itself. It appears only once the work has taken a second, and is
/// gone afterwards.
class ProgressLine {
public:
  ProgressLine(const Console& console, std::string noun) : console_(console), noun_(std::move(noun)) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// `total` is zero if it is not known.
  void show(std::uint64_t done, double total);
  /// For a study, which knows how much it has planned.
  auto callback() {
    return [this](std::uint64_t done, std::uint64_t planned) { show(done, static_cast<double>(planned)); };
  }

private:
  const Console& console_;
  std::string noun_;

  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  double shown_at_ = 0;
};

} // namespace twinrail::cli
