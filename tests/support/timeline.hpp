#pragma once

#include "studies/analysis/trace_analysis.hpp"
#include "support.hpp"

namespace twinrail::test {

/// Records a run, and reads it back.
inline studies::TraceAnalysis history_of(std::string_view scenario, const Settings& settings = {},
                                         Backend backend = Backend::sim) {
  const Scratch scratch;
  record(scratch.write("s.json", scenario), scratch / "trace", settings, backend);
  return studies::analyse_trace(scratch / "trace", {core::Time()});
}

} // namespace twinrail::test
