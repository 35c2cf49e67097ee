#pragma once

#include <regex>

#include "shell.hpp"

namespace twinrail::test {

/// The example in which a separate program joins both ranks of a job that is under way.
inline void check_monitor_joins(const std::string& backend) {
  const Finished pipeline =
      run_shell(R"(set -o pipefail; "$1/counter" run "$2" --backend "$3" | "$1/monitor")",
                {TWINRAIL_BINARY_DIR "/examples", source_path("examples/counter.json"), backend});
  INFO(pipeline.out, pipeline.err);
  CHECK(pipeline.status == 0);
  CHECK(std::regex_search(pipeline.out,
                          std::regex("^(rounds so far: \\d+\n){2}counter: completed on " + backend)));
}

} // namespace twinrail::test
