#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "twinrail/registry.hpp"

namespace twinrail::cli {

/// With several inputs, the highest is returned.
enum class ExitStatus : int { passed = 0, unmet = 1, bad_input = 2, unavailable = 3, internal_failure = 4 };

struct Console {
  std::ostream& out;
  std::ostream& err;
  bool err_is_terminal = false;
};

/// The whole command line, without the program's name.
ExitStatus run(std::vector<std::string> arguments, const Console& console, const Registry& registry = {});

} // namespace twinrail::cli
