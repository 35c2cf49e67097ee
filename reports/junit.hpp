#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace twinrail::reports {

/// One input of a command, as a CI server shows it.
struct TestCase {
  enum class State : std::uint8_t {
    passed,
    failed, ///< It ran, and something did not hold.
    error,  ///< It could not be run.
  };

  std::string name;
  State state{};
  double seconds = 0;
  /// For people. Its first line is the gist.
  std::string output;
};

std::string to_junit(std::string_view command, std::span<const TestCase> cases);

} // namespace twinrail::reports
