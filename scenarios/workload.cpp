#include "scenarios/workload.hpp"

#include <algorithm>
#include <utility>

namespace twinrail::scenarios {
namespace {

using core::Rank;

/// One rank's part in some rounds of a pattern.
struct Part {
  Pattern pattern;
  std::uint64_t rounds;
  Rank rank;
  Rank ranks;

  Operation op(Verb verb, Rank peer, std::uint64_t repeat = 1) const {
    return {.verb = verb, .envelope = {.peer = peer}, .size = pattern.size, .repeat = repeat};
  }
  Rank ahead(Rank distance) const { return (rank + distance) % ranks; }
  Rank behind(Rank distance) const { return (rank + ranks - distance) % ranks; }
  std::uint64_t window_at(std::uint64_t done) const {
    return std::min<std::uint64_t>(pattern.window, rounds - done);
  }
};

constexpr Operation wait_all{Verb::waitall};

Program nothing() { co_return; }

Program pingpong(Part part) {
  const Operation first = part.op(part.rank == 0 ? Verb::send : Verb::recv, 1 - part.rank);
  const Operation second = part.op(part.rank == 0 ? Verb::recv : Verb::send, 1 - part.rank);
  for (std::uint64_t round = 0; round < part.rounds; ++round) {
    co_yield first;
    co_yield second;
  }
}

Program stream(Part part) {
  const Rank other = 1 - part.rank;
  const bool both_ways = part.pattern.bidirectional;
  const Operation reply{part.rank == 0 ? Verb::recv : Verb::send, {.peer = other, .tag = 1}, 0, {}, false};
  for (std::uint64_t done = 0; done < part.rounds; done += part.pattern.window) {
    if (both_ways || part.rank == 1) co_yield part.op(Verb::irecv, other, part.window_at(done));
    if (both_ways || part.rank == 0) co_yield part.op(Verb::isend, other, part.window_at(done));
    co_yield wait_all;
    if (!both_ways) co_yield reply;
  }
}

/// In round k each rank sends 1 + k mod `distances` ranks ahead.
Program shift(Part part, Rank distances) {
  for (std::uint64_t round = 0; round < part.rounds; ++round) {
    const Rank distance = 1 + static_cast<Rank>(round % static_cast<std::uint64_t>(distances));
    co_yield part.op(Verb::irecv, part.behind(distance));
    co_yield part.op(Verb::isend, part.ahead(distance));
    co_yield wait_all;
  }
}

Program incast(Part part) {
  for (std::uint64_t done = 0; done < part.rounds; done += part.pattern.window) {
    for (std::uint64_t i = 0; i < part.window_at(done); ++i) {
      if (part.rank != 0) co_yield part.op(Verb::isend, 0);
      for (Rank sender = 1; part.rank == 0 && sender < part.ranks; ++sender)
        co_yield part.op(Verb::irecv, sender);
    }
    co_yield wait_all;
  }
}

Program alltoall(Part part) {
  for (std::uint64_t round = 0; round < part.rounds; ++round) {
    for (Rank distance = 1; distance < part.ranks; ++distance) {
      co_yield part.op(Verb::irecv, part.behind(distance));
      co_yield part.op(Verb::isend, part.ahead(distance));
    }
    co_yield wait_all;
  }
}

// A farm's worker has `window` slots, each with its own tag. It answers each task with an empty request,
// and the manager puts the next task in that slot, or else a notice that there are no more.

std::uint64_t size_of_notice(const Pattern& pattern) { return pattern.size == 0 ? 1 : 0; }

Operation wait_for_any(Receipts& receipts) { return {.verb = Verb::waitany, .receipts = &receipts}; }

Program farm_manager(Part part) {
  Receipts requests;
  // At the start, it is as if every slot had asked.
  for (core::Tag slot = 0; std::cmp_less(slot, part.pattern.window); ++slot) {
    for (Rank worker = 1; worker < part.ranks; ++worker) requests.statuses.push_back({{worker, slot}});
  }
  for (std::uint64_t dealt = 0, open = requests.statuses.size(); open > 0;) {
    co_yield wait_for_any(requests);
    const core::Status request = requests.take();
    if (request.error != core::Error::none) {
      --open;
    } else if (dealt == part.rounds) {
      --open;
      co_yield {Verb::isend, request.envelope, size_of_notice(part.pattern), {}, false};
    } else {
      ++dealt;
      co_yield {.verb = Verb::irecv, .envelope = request.envelope, .counted = false, .receipts = &requests};
      co_yield {Verb::isend, request.envelope, part.pattern.size};
    }
  }
}

Program farm_worker(Part part) {
  Receipts tasks{size_of_notice(part.pattern)};
  const auto await_task = [&](core::Tag slot) {
    return Operation{.verb = Verb::irecv,
                     .envelope = {0, slot},
                     .size = std::max(part.pattern.size, tasks.size_of_notice),
                     .receipts = &tasks};
  };
  for (core::Tag slot = 0; std::cmp_less(slot, part.pattern.window); ++slot) co_yield await_task(slot);
  for (std::uint32_t open = part.pattern.window; open > 0;) {
    co_yield wait_for_any(tasks);
    const core::Status task = tasks.take();
    if (task.error != core::Error::none || task.length == tasks.size_of_notice) {
      --open;
      continue;
    }
    co_yield await_task(task.envelope.tag);
    co_yield {Verb::isend, task.envelope, 0, {}, false};
  }
}

Program play(const Part& part) {
  switch (part.pattern.kind) {
  case PatternKind::pingpong: return part.rank < 2 ? pingpong(part) : nothing();
  case PatternKind::stream: return part.rank < 2 ? stream(part) : nothing();
  case PatternKind::ring: return shift(part, 1);
  case PatternKind::pairwise: return shift(part, part.ranks - 1);
  case PatternKind::incast: return incast(part);
  case PatternKind::alltoall: return alltoall(part);
  case PatternKind::farm:
    if (part.rounds == 0) break;
    return part.rank == 0 ? farm_manager(part) : farm_worker(part);
  }
  return nothing();
}

Program play(const std::vector<Step>& steps) {
  for (std::uint32_t position = 0; position < steps.size(); ++position) {
    const Step& step = steps[position];
    const Operation operation{
        .verb = step.verb,
        .envelope = {step.to.value_or(step.from.value_or(0)), step.tag.value_or(0), step.context.value_or(0)},
        .size = step.size.value_or(0),
        .time = step.time.value_or(core::Time()),
        .step = position,
        .expect = step.expect ? &*step.expect : nullptr,
        .repeat = step.repeat.value_or(1)};
    if (operation.repeat > 0) co_yield operation;
  }
}

Demand pattern_demand(const Pattern& pattern, double ranks) {
  const auto count = static_cast<double>(pattern.count);
  const auto window =
      static_cast<double>(std::min<std::uint64_t>(pattern.window, std::max(pattern.count, pattern.warmup)));
  const auto demand = [&](double per_round, double rounds_at_once) {
    return Demand{per_round * count, pattern.size,
                  2 * per_round * rounds_at_once * static_cast<double>(pattern.size)};
  };
  switch (pattern.kind) {
  case PatternKind::pingpong: return demand(2, 0.5);
  case PatternKind::stream: return demand(pattern.bidirectional ? 2 : 1, window);
  case PatternKind::ring:
  case PatternKind::pairwise: return demand(ranks, 1);
  case PatternKind::incast: return demand(ranks - 1, window);
  case PatternKind::alltoall: return demand(ranks * (ranks - 1), 1);
  case PatternKind::farm:
    return {count, std::max<std::uint64_t>(pattern.size, 1),
            2 * (ranks - 1) * pattern.window * static_cast<double>(pattern.size)};
  }
  return {};
}

Demand script_demand(const Script& script) {
  Demand demand;
  for (const auto& [rank, steps] : script) {
    double open = 0;
    double peak = 0;
    for (const Step& step : steps) {
      const auto repeat = static_cast<double>(step.repeat.value_or(1));
      const auto size = static_cast<double>(step.size.value_or(0));
      if (is_send(step.verb)) demand.messages += repeat;
      demand.largest_buffer = std::max(demand.largest_buffer, step.size.value_or(0));
      if (!is_blocking(step.verb)) open += repeat * size;
      peak = std::max(peak, open + (is_blocking(step.verb) ? size : 0));
      if (step.verb == Verb::waitall) open = 0;
    }
    demand.buffer_bytes += peak;
  }
  return demand;
}

} // namespace

Program program_for(const Workload& workload, Stage stage, Rank rank, Rank ranks) {
  if (const auto* pattern = std::get_if<Pattern>(&workload)) {
    return play(Part{*pattern, stage == Stage::warmup ? pattern->warmup : pattern->count, rank, ranks});
  }
  const auto& script = std::get<Script>(workload);
  const auto steps = script.find(rank);
  return stage == Stage::timed && steps != script.end() ? play(steps->second) : nothing();
}

bool is_farm(const Workload& workload) {
  const auto* pattern = std::get_if<Pattern>(&workload);
  return pattern != nullptr && pattern->kind == PatternKind::farm;
}

reports::OsuTest osu_test_of(const Pattern& pattern) {
  using enum reports::OsuTest;
  if (pattern.kind == PatternKind::stream) return pattern.bidirectional ? bibandwidth : bandwidth;
  return pattern.kind == PatternKind::pingpong ? latency : round_latency;
}

Demand demand_of(const Workload& workload, Rank ranks) {
  const auto* pattern = std::get_if<Pattern>(&workload);
  return pattern != nullptr ? pattern_demand(*pattern, ranks) : script_demand(std::get<Script>(workload));
}

} // namespace twinrail::scenarios
