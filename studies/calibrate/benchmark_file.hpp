#pragma once

#include "studies/calibrate/measurements.hpp"

namespace twinrail::studies {

struct Benchmarks {
  Measurements rows;
  std::vector<std::string> notes;
  /// They are perftest's, which has no matching and no rendezvous.
  bool are_of_bare_adapter = false;
  bool are_of_mpi = false;

  void operator+=(const Benchmarks& more);
};

/// The output of osu_latency, osu_bw, osu_bibw, `run --sizes`, IMB's PingPong or perftest, or of several of
/// them. Throws InputError.
Benchmarks parse_benchmarks(std::string_view text, const std::string& origin);

} // namespace twinrail::studies
