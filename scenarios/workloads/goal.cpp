#include "scenarios/workloads/goal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <queue>

#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

using core::Rank;
using core::Time;
using Task = GoalGraph::Task;
using Edge = GoalGraph::Edge;

template <class T> using LeastFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

void index_edges(GoalGraph& graph) {
  std::ranges::stable_sort(graph.edges, {}, &Edge::from);
  std::uint32_t edge = 0;
  for (std::uint32_t task = 0; task < graph.tasks.size(); ++task) {
    graph.tasks[task].first_edge = edge;
    for (; edge < graph.edges.size() && graph.edges[edge].from == task; ++edge)
      ++graph.tasks[graph.edges[edge].to].prerequisites;
  }
}

/// Which of a graph's tasks may start. Of several, the one that stands first in the file goes first.
class Frontier {
public:
  explicit Frontier(const GoalGraph& graph, Time start = {})
      : graph_(graph), unfinished_(graph.tasks.size()), ready_at_(graph.tasks.size(), start) {
    awaited_.reserve(graph.tasks.size());
    for (const Task& task : graph.tasks) {
      awaited_.push_back(task.prerequisites);
      if (task.prerequisites == 0) make_ready(static_cast<std::uint32_t>(awaited_.size() - 1));
    }
  }

  bool is_done() const { return unfinished_ == 0; }
  bool is_waiting(std::uint32_t task) const { return awaited_[task] > 0; }
  /// This can be long past, if the rank has been computing.
  Time ready_at(std::uint32_t task) const { return ready_at_[task]; }

  /// Messages come before computation, which would hold them up.
  std::optional<std::uint32_t> start_next(Time now = {}) {
    if (ready_.empty()) return std::nullopt;
    const std::uint32_t task = ready_.top().second;
    ready_.pop();
    const bool is_beside = graph_.tasks[task].verb == Verb::compute && graph_.tasks[task].cpu != 0;
    release(task, true, is_beside ? ready_at_[task] : now);
    return task;
  }

  void finish(std::uint32_t task, Time at = {}) {
    --unfinished_;
    release(task, false, at);
  }

private:
  void release(std::uint32_t task, bool at_start, Time at) {
    for (const Edge& edge : graph_.edges_from(task)) {
      if (edge.follows_start != at_start) continue;
      ready_at_[edge.to] = std::max(ready_at_[edge.to], at);
      if (--awaited_[edge.to] == 0) make_ready(edge.to);
    }
  }
  void make_ready(std::uint32_t index) {
    const Task& task = graph_.tasks[index];
    ready_.emplace(task.verb == Verb::compute && task.cpu == 0 && task.amount > 0, index);
  }

  const GoalGraph& graph_;
  std::size_t unfinished_;
  std::vector<std::uint32_t> awaited_;
  std::vector<Time> ready_at_;
  LeastFirst<std::pair<bool, std::uint32_t>> ready_;
};

/// Computations on other processors than the one that runs the protocol.
class Background {
public:
  void start(std::uint32_t task, std::uint16_t cpu, Time ready, Time duration) {
    Time& free_at = free_at_[cpu];
    free_at = std::min(std::max(free_at, ready) + duration, core::never / 2);
    running_.emplace(free_at, task);
  }
  Time next_end() const { return running_.empty() ? core::never : running_.top().first; }
  std::uint32_t take_ended() {
    const std::uint32_t task = running_.top().second;
    running_.pop();
    return task;
  }

private:
  std::map<std::uint16_t, Time> free_at_;
  LeastFirst<std::pair<Time, std::uint32_t>> running_;
};

/// Of the tasks that never become ready, one that is itself in a cycle.
const Task& task_in_cycle(const GoalGraph& graph, const Frontier& stuck) {
  std::vector<std::uint32_t> blocker(graph.tasks.size());
  std::uint32_t task = 0;
  for (const Edge& edge : graph.edges) {
    if (stuck.is_waiting(edge.from)) blocker[task = edge.to] = edge.from;
  }
  for (std::size_t steps = 0; steps < blocker.size(); ++steps) task = blocker[task];
  return graph.tasks[task];
}

} // namespace

GoalSchedule::GoalSchedule(NamedText file, std::vector<GoalGraph> graphs)
    : name_(std::move(file.name)), graphs_(std::move(graphs)) {
  ranks = static_cast<Rank>(graphs_.size());
  text = std::move(file.text);
  fit_receives_to_sends();
  for (GoalGraph& graph : graphs_) {
    index_edges(graph);
    survey(graph);
  }
  // Lines have no order, so the messages of different tags have none either.
  is_ordered_by_tag = !has_any_tag;
  for (const GoalGraph& graph : graphs_) look_for_races(graph);
}

/// GOAL matches a message whatever its size.
void GoalSchedule::fit_receives_to_sends() {
  LargestSends sends;
  for (Rank rank = 0; rank < ranks; ++rank) {
    for (const Task& task : graphs_[static_cast<std::size_t>(rank)].tasks) {
      if (is_send(task.verb)) sends.add(rank, task.envelope(), task.amount);
    }
  }
  for (Rank rank = 0; rank < ranks; ++rank) {
    for (Task& task : graphs_[static_cast<std::size_t>(rank)].tasks) {
      if (is_receive(task.verb)) task.amount = sends.matching(rank, task.envelope());
    }
  }
}

/// A task's memory can serve those that wait for its end, which bounds what is ever needed at once.
void GoalSchedule::survey(const GoalGraph& graph) {
  const auto buffer_of = [&](std::uint32_t task) {
    return graph.tasks[task].verb == Verb::compute ? 0 : graph.tasks[task].amount;
  };
  std::vector<double> inherited(graph.tasks.size());
  Frontier frontier(graph);
  while (const auto task = frontier.start_next()) {
    demand.messages += is_send(graph.tasks[*task].verb) ? 1 : 0;
    demand.largest_buffer = std::max(demand.largest_buffer, buffer_of(*task));
    has_any_tag = has_any_tag || graph.tasks[*task].tag == GoalGraph::any_tag;
    has_wide_tags_ = has_wide_tags_ || graph.tasks[*task].envelope().tag > INT32_MAX;
    computes = computes || (graph.tasks[*task].verb == Verb::compute && graph.tasks[*task].cpu == 0 &&
                            graph.tasks[*task].amount > 0);

    double left = std::max(inherited[*task], static_cast<double>(buffer_of(*task)));
    demand.buffer_bytes += left - inherited[*task];
    double* last_heir = nullptr;
    for (const Edge& edge : graph.edges_from(*task)) {
      if (edge.follows_start) continue;
      last_heir = &inherited[edge.to];
      const double given = std::clamp(static_cast<double>(buffer_of(edge.to)) - *last_heir, 0.0, left);
      *last_heir += given;
      left -= given;
    }
    if (last_heir != nullptr) *last_heir += left;
    frontier.finish(*task);
  }
  if (frontier.is_done()) return;
  throw InputError(
      fmt::format("{}:{}: this operation requires itself, directly or through others; break the circle",
                  name_, task_in_cycle(graph, frontier).line));
}

/// Two sends that keep their order and are not alike give another digest if they start the other way round.
void GoalSchedule::look_for_races(const GoalGraph& graph) {
  core::FlatMap<core::Envelope, const Task*> first_sends;
  for (const Task& task : graph.tasks) {
    if (!is_send(task.verb)) continue;
    const Task*& first = first_sends[{task.peer, is_ordered_by_tag ? task.tag : 0}];
    if (first == nullptr) first = &task;
    depends_on_timing = depends_on_timing || first->tag != task.tag || first->amount != task.amount;
  }
}

Operation GoalSchedule::operation_of(const Task& message) const {
  // The protocol's own wildcard fits only tags of 31 bits.
  if (message.tag == GoalGraph::any_tag && has_wide_tags_)
    return {.verb = message.verb, .envelope = {message.peer}, .size = message.amount, .ignore = UINT32_MAX};
  return {message.verb, message.envelope(), message.amount};
}

Program GoalSchedule::program(Rank rank, Clock& clock, double /*flop_rate*/) const {
  const GoalGraph& graph = graphs_[static_cast<std::size_t>(rank)];
  Frontier frontier(graph, clock.now());
  Background background;
  Receipts receipts;

  while (!frontier.is_done()) {
    if (!receipts.statuses.empty()) {
      frontier.finish(static_cast<std::uint32_t>(receipts.take().cookie), clock.now());
    } else if (background.next_end() != core::never && background.next_end() <= clock.now()) {
      const Time end = background.next_end();
      frontier.finish(background.take_ended(), end);
    } else if (const auto index = frontier.start_next(clock.now())) {
      const Task& task = graph.tasks[*index];
      if (task.verb != Verb::compute) {
        Operation message = operation_of(task);
        message.step = *index;
        message.receipts = &receipts;
        co_yield message;
      } else if (const Time time = std::chrono::nanoseconds(task.amount); task.cpu != 0) {
        background.start(*index, task.cpu, frontier.ready_at(*index), time);
      } else {
        if (task.amount > 0) co_yield compute_for(time);
        frontier.finish(*index, clock.now());
      }
    } else {
      co_yield wait_for_any(receipts, background.next_end());
    }
  }
}

std::string GoalSchedule::place_of(Rank rank, std::uint32_t step) const {
  return fmt::format("{}:{}", name_, graphs_[static_cast<std::size_t>(rank)].tasks[step].line);
}

std::vector<std::string> GoalSchedule::stall_hints(std::uint32_t eager_limit) const {
  constexpr std::uint64_t eager_in_loggopsim = 65535;
  const auto is_eager_only_there = [&](const Task& task) {
    return is_send(task.verb) && task.amount > eager_limit && task.amount <= eager_in_loggopsim;
  };
  for (const GoalGraph& graph : graphs_) {
    if (const auto send = std::ranges::find_if(graph.tasks, is_eager_only_there); send != graph.tasks.end())
      return {fmt::format(
          "A send such as {}:{} waits for its receive here, but not in LogGOPSim; for the same, set "
          "protocol.eager_limit to {}.",
          name_, send->line, eager_in_loggopsim)};
  }
  return {};
}

} // namespace twinrail::scenarios
