#pragma once

#include "runtime/drivers/supervisor.hpp"
#include "runtime/launch/launch.hpp"

namespace twinrail::runtime {

/// Keeps the boards of a launched job's nodes alike. In each round, every supervisor tells all others of its
/// rank, through the launcher; so addresses, barriers and deaths travel outside the rails.
class Relay {
public:
  Relay(const backends::JobBoard& board, const Launch& launch, std::vector<bool> is_local, TraceFile* trace)
      : board_(board), launch_(launch), is_local_(std::move(is_local)), trace_(trace) {}

  /// Attends to the rank until there is news or a round is due, and then takes part in one. False once every
  /// rank has ended.
  bool next_round(Supervisor& supervisor);

private:
  struct News;

  bool has_urgent_news(const Supervisor& supervisor) const;
  std::string tell(bool has_ended, bool has_trace_blocks);

  const backends::JobBoard& board_;
  const Launch& launch_;
  std::vector<bool> is_local_;
  TraceFile* trace_; ///< The file on the lead, and elsewhere a spool.
  bool has_told_addresses_ = false;
};

} // namespace twinrail::runtime
