#pragma once

#include <vector>

#include "core/containers/flat_map.hpp"
#include "reports/result.hpp"

namespace twinrail::runtime {

/// Percentiles to within 0.1%, in memory that does not grow with the number of values.
class LatencyHistogram {
public:
  void add(core::Time latency);
  void add(const LatencyHistogram& more);
  reports::Latency summary() const;

private:
  struct Bucket {
    std::uint64_t count = 0;
    core::Time largest{};
  };

  core::FlatMap<std::uint64_t, Bucket> buckets_;
  std::uint64_t count_ = 0;
  double sum_ = 0;
};

/// Times messages, known by the id that both of their ends work out, from post to completion.
class LatencyLog {
public:
  virtual ~LatencyLog() = default;

  /// Asked first, because reading a real clock takes a good part of a small message's time.
  bool wants(std::uint64_t message_id) const { return (message_id & skip_mask) == 0; }
  virtual void on_posted(std::uint64_t message_id, core::Time at) = 0;
  virtual void on_completed(std::uint64_t message_id, core::Time at) = 0;

protected:
  std::uint64_t skip_mask = 0;
};

/// For ranks in one process: times every message.
class ExactLatency final : public LatencyLog {
public:
  void on_posted(std::uint64_t message_id, core::Time at) override { under_way_[message_id] = at; }
  void on_completed(std::uint64_t message_id, core::Time at) override;
  const LatencyHistogram& histogram() const { return histogram_; }

private:
  core::FlatMap<std::uint64_t, core::Time> under_way_;
  LatencyHistogram histogram_;
};

/// A message's id and a time, in picoseconds.
using Stamp = std::pair<std::uint64_t, core::Time::rep>;

/// For a rank in a process of its own: keeps a bounded sample. It is chosen by id, so both ends of a
/// message pick the same ones without talking.
class SampledLatency final : public LatencyLog {
public:
  SampledLatency();
  void on_posted(std::uint64_t message_id, core::Time at) override { keep(posted, {message_id, at.count()}); }
  void on_completed(std::uint64_t message_id, core::Time at) override {
    keep(completed, {message_id, at.count()});
  }

  std::vector<Stamp> posted;
  std::vector<Stamp> completed;

private:
  void keep(std::vector<Stamp>& stamps, Stamp stamp);
};

} // namespace twinrail::runtime
