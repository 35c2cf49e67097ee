// The charts of messages.

#include <bit>

#include "reports/timeline/charts.hpp"

namespace twinrail::reports::timeline {
namespace {

constexpr Rank most_matrix_rows = 64;
constexpr Rank most_rank_columns = 512;
constexpr std::size_t most_jobs_drawn = 8;

/// Pairs of a latency, and the share of messages that took no longer.
Json distribution_of(const History& history) {
  std::vector<Time> latencies;
  for (const Message& message : history.messages) {
    if (message.is_delivered()) latencies.push_back(message.latency());
  }
  std::ranges::sort(latencies);
  Json points = Json::array();
  const std::size_t count = latencies.size();
  // The steps get finer towards the tail, and land on every hundredth on the way.
  for (std::size_t done = 1; done <= count;) {
    points.push_back(
        {in_nanoseconds(latencies[done - 1]), static_cast<double>(done) / static_cast<double>(count)});
    const std::size_t next_hundredth = ((done * 100 / count + 1) * count + 99) / 100;
    done = std::max(done + 1, std::min(next_hundredth, done + (count - done) / 8));
  }
  return points;
}

Json matrix_of(const History& history) {
  const Rank group = (history.setup.ranks + most_matrix_rows - 1) / most_matrix_rows;
  std::map<std::pair<Rank, Rank>, std::pair<std::uint64_t, std::uint64_t>> traffic;
  for (const Message& message : history.messages) {
    if (!message.is_delivered()) continue;
    auto& [bytes, messages] = traffic[{message.name.from / group, message.name.to / group}];
    bytes += message.size;
    ++messages;
  }
  Json cells = Json::array();
  for (const auto& [cell, sums] : traffic)
    cells.push_back({cell.first, cell.second, sums.first, sums.second});
  return {{"ranks_in_a_row", group}, {"cells", cells}};
}

/// A curve for each job, or one for all. A point is the mean size of the messages within a factor of two,
/// their number, and their median and 99th percentile.
Json slowdown_by_size(const History& history, const Slowdowns& slowdowns) {
  struct SizeClass {
    std::vector<double> slowdowns;
    double bytes = 0;
  };
  const RunSetup& setup = history.setup;
  const bool is_by_job = !setup.jobs.empty() && setup.jobs.size() <= most_jobs_drawn;
  std::map<std::size_t, std::map<std::uint64_t, SizeClass>> jobs;
  for (std::size_t index = 0; index < slowdowns.size(); ++index) {
    if (slowdowns[index] == 0) continue;
    const Message& message = history.messages[index];
    SizeClass& size_class =
        jobs[is_by_job ? setup.job_of(message.name.from) : 0][std::bit_floor(message.size)];
    size_class.slowdowns.push_back(slowdowns[index]);
    size_class.bytes += static_cast<double>(message.size);
  }
  Json curves = Json::array();
  for (auto& [job, classes] : jobs) {
    Json points = Json::array();
    for (auto& [least_size, size_class] : classes) {
      std::vector<double>& values = size_class.slowdowns;
      std::ranges::sort(values);
      const auto percentile = [&](std::size_t percent) {
        return values[(values.size() * percent + 99) / 100 - 1];
      };
      points.push_back({size_class.bytes / static_cast<double>(values.size()), values.size(), percentile(50),
                        percentile(99)});
    }
    curves.push_back(
        {{"job", is_by_job && job < setup.jobs.size() ? setup.jobs[job] : ""}, {"points", points}});
  }
  return curves;
}

/// For each rank or group of them: the messages delivered, their mean and longest latency, the frames resent,
/// and the messages never delivered.
Json figures_by_rank(const History& history, Rank listing::MessageName::*end, Rank group) {
  struct Figures {
    std::uint64_t delivered = 0;
    double total_ns = 0;
    Time longest{};
    std::uint64_t resends = 0;
    std::uint64_t undelivered = 0;
  };
  std::vector<Figures> ranks(static_cast<std::size_t>((history.setup.ranks + group - 1) / group));
  for (const Message& message : history.messages) {
    if (!message.is_counted) continue;
    Figures& figures = ranks[static_cast<std::size_t>(message.name.*end / group)];
    figures.resends += message.resends;
    if (message.is_delivered()) {
      ++figures.delivered;
      figures.total_ns += in_nanoseconds(message.latency());
      figures.longest = std::max(figures.longest, message.latency());
    } else if (history.has_whole_trace) {
      ++figures.undelivered;
    }
  }
  Json rows = Json::array();
  for (const Figures& figures : ranks)
    rows.push_back({figures.delivered,
                    figures.total_ns / static_cast<double>(std::max<std::uint64_t>(figures.delivered, 1)),
                    in_nanoseconds(figures.longest), figures.resends, figures.undelivered});
  return rows;
}

} // namespace

Json message_charts_of(const History& history, const Slowdowns& slowdowns) {
  const Rank group = (history.setup.ranks + most_rank_columns - 1) / most_rank_columns;
  return {{"latency", distribution_of(history)},
          {"matrix", matrix_of(history)},
          {"slowdown", slowdown_by_size(history, slowdowns)},
          {"by_rank",
           {{"ranks_in_a_column", group},
            {"sender", figures_by_rank(history, &listing::MessageName::from, group)},
            {"receiver", figures_by_rank(history, &listing::MessageName::to, group)}}}};
}

} // namespace twinrail::reports::timeline
