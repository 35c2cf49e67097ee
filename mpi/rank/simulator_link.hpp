#pragma once

#include "backends/posix/byte_stream.hpp"
#include "runtime/mpirun/rank_file.hpp"
#include "runtime/program/calls.hpp"

namespace twinrail::mpi {

/// Forwards a rank's calls to its session in the simulator. A call that is answered ends the rank's turn. The
/// rest wait here until then, so that a message takes about one round trip.
class SimulatorLink final : public runtime::CallServer {
public:
  SimulatorLink(backends::ByteStream stream, runtime::Hello hello);

  std::span<const runtime::Completion> serve(const runtime::Call& call) override;
  void flush() { stream_.flush(); }

  /// Since the common start. It lacks what the unanswered calls have cost.
  core::Time now() const { return now_; }
  bool has_unanswered_calls() const { return has_unanswered_calls_; }

private:
  backends::ByteStream stream_;
  std::vector<runtime::Completion> completions_;
  core::Time now_{};
  bool has_unanswered_calls_ = false;
};

} // namespace twinrail::mpi
