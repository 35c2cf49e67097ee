#pragma once

#include <chrono>

#include "cli/cli.hpp"

namespace twinrail::cli {

/// One line on a terminal that rewrites itself. It appears only once the work has taken a second, and is
/// gone afterwards.
class ProgressLine {
public:
  ProgressLine(const Console& console, std::string noun, double total)
      : console_(console), noun_(std::move(noun)), total_(total) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void show(std::uint64_t done);

private:
  const Console& console_;
  std::string noun_;
  double total_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  bool visible_ = false;
};

} // namespace twinrail::cli
