#include "scenarios/workloads/patterns.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "models/engine/random.hpp"

namespace twinrail::scenarios {
namespace {

using core::Rank;

Program pingpong(PatternRank part) {
  const Operation first = part.op(part.rank == 0 ? Verb::send : Verb::recv, 1 - part.rank);
  const Operation second = part.op(part.rank == 0 ? Verb::recv : Verb::send, 1 - part.rank);
  for (std::uint64_t round = 0; round < part.rounds; ++round) {
    if (part.compute) co_yield compute_for(*part.compute);
    co_yield first;
    co_yield second;
  }
}

Program stream(PatternRank part) {
  const Rank other = 1 - part.rank;
  const bool both_ways = part.pattern.bidirectional;
  const Operation reply{part.rank == 0 ? Verb::recv : Verb::send, {other, 1}, 0, {}, false};
  for (std::uint64_t done = 0; done < part.rounds; done += part.pattern.window) {
    if (part.compute) co_yield compute_for(*part.compute);
    if (both_ways || part.rank == 1) co_yield part.op(Verb::irecv, other, part.window_at(done));
    if (both_ways || part.rank == 0) co_yield part.op(Verb::isend, other, part.window_at(done));
    co_yield wait_all;
    if (!both_ways) co_yield reply;
  }
}

/// In round k each rank sends 1 + k mod `distances` ranks ahead.
Program shift(PatternRank part, Rank distances) {
  for (std::uint64_t round = 0; round < part.rounds; ++round) {
    if (part.compute) co_yield compute_for(*part.compute);
    const Rank distance = 1 + static_cast<Rank>(round % static_cast<std::uint64_t>(distances));
    co_yield part.op(Verb::irecv, part.behind(distance));
    co_yield part.op(Verb::isend, part.ahead(distance));
    co_yield wait_all;
  }
}

Program incast(PatternRank part) {
  for (std::uint64_t done = 0; done < part.rounds; done += part.pattern.window) {
    if (part.compute) co_yield compute_for(*part.compute);
    for (std::uint64_t i = 0; i < part.window_at(done); ++i) {
      if (part.rank != 0) co_yield part.op(Verb::isend, 0);
      for (Rank sender = 1; part.rank == 0 && sender < part.ranks; ++sender)
        co_yield part.op(Verb::irecv, sender);
    }
    co_yield wait_all;
  }
}

Program alltoall(PatternRank part) {
  for (std::uint64_t round = 0; round < part.rounds; ++round) {
    if (part.compute) co_yield compute_for(*part.compute);
    for (Rank distance = 1; distance < part.ranks; ++distance) {
      co_yield part.op(Verb::irecv, part.behind(distance));
      co_yield part.op(Verb::isend, part.ahead(distance));
    }
    co_yield wait_all;
  }
}

/// Sends and receives do not wait for each other, so that a slow pair holds up no other.
Program permutation(PatternRank part) {
  const auto index = static_cast<std::size_t>(part.rank);
  Receipts ended;
  // A status's cookie is its operation's step, which here tells the two apart.
  std::array operations{part.op(Verb::irecv, part.partners.sender[index]),
                        part.op(Verb::isend, part.partners.receiver[index])};
  std::array<std::uint64_t, 2> posted{};
  std::array<std::uint64_t, 2> done{};
  while (std::min(done[0], done[1]) < part.rounds) {
    for (std::uint32_t side = 0; side < operations.size(); ++side) {
      operations[side].step = side;
      operations[side].receipts = &ended;
      for (; posted[side] < std::min(part.rounds, done[side] + part.pattern.window); ++posted[side]) {
        if (part.compute && is_send(operations[side].verb)) co_yield compute_for(*part.compute);
        co_yield operations[side];
      }
    }
    co_yield wait_for_any(ended);
    while (!ended.statuses.empty()) ++done[ended.take().cookie];
  }
}

Program one_collective(const PatternRank& part) {
  const std::uint64_t size = part.pattern.size;
  const Share each = [size](Rank /*rank*/) { return size; };
  if (part.pattern.kind == PatternKind::bcast) return bcast(part, 0, size);
  if (part.pattern.kind == PatternKind::allgather) return allgather(part, each);
  if (part.pattern.kind == PatternKind::reduce_scatter) return reduce_scatter(part, each);
  if (part.pattern.algorithm == AllreduceAlgorithm::hierarchical)
    return hierarchical_allreduce(part.partners.seatings[static_cast<std::size_t>(part.rank)], size);
  return part.pattern.algorithm == AllreduceAlgorithm::ring ? ring_allreduce(part, size)
                                                            : doubling_allreduce(part, size);
}

Program collective(PatternRank part) {
  for (std::uint64_t round = 0; round < part.rounds; ++round) {
    if (part.compute) co_yield compute_for(*part.compute);
    Program steps = one_collective(part);
    while (const Operation* step = steps.next()) co_yield *step;
  }
}

// A farm's worker has `window` slots, each with its own tag. It answers each task with an empty request,
// and the manager puts the next task in that slot, or else a notice that there are no more.

std::uint64_t size_of_notice(const Pattern& pattern) { return pattern.size == 0 ? 1 : 0; }

Program farm_manager(PatternRank part) {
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

Program farm_worker(PatternRank part) {
  Receipts tasks{size_of_notice(part.pattern)};
  const auto await_task = [&](core::Tag slot) {
    return Operation{.verb = Verb::irecv,
                     .envelope = {0, slot},
                     .size = std::max(part.pattern.size, *tasks.size_of_notice),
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
    if (part.compute) co_yield compute_for(*part.compute);
    co_yield {Verb::isend, task.envelope, 0, {}, false};
  }
}

double messages_in_allreduce(const Pattern& pattern, Rank ranks, Rank ranks_per_node) {
  if (pattern.algorithm != AllreduceAlgorithm::recursive_doubling) {
    // This is exact where the ranks fill their nodes.
    const Rank in_node = pattern.algorithm == AllreduceAlgorithm::ring ? 1 : std::min(ranks, ranks_per_node);
    const Rank nodes = (ranks + in_node - 1) / in_node;
    return 2.0 * ranks * (in_node - 1 + nodes - 1);
  }
  const auto doubling = std::bit_floor(static_cast<unsigned>(ranks));
  return static_cast<double>(doubling) * std::countr_zero(doubling) +
         2.0 * (ranks - static_cast<Rank>(doubling));
}

Demand random_demand(const Pattern& pattern, double ranks) {
  // Sends do not wait for each other. This many are open only when the network is overloaded.
  constexpr double open_sends = 64;
  const std::uint64_t largest = pattern.sizes ? pattern.sizes->largest() : pattern.size;
  const double mean = pattern.sizes ? pattern.sizes->mean() : static_cast<double>(pattern.size);
  const auto count = static_cast<double>(pattern.count);
  return {ranks * count, largest,
          ranks * (pattern.window * static_cast<double>(largest) + std::min(count, open_sends) * mean)};
}

/// Each order in which no rank keeps its place is as likely. About one shuffle in three gives one.
std::vector<Rank> derangement(std::size_t ranks, std::uint64_t seed) {
  models::Random random(seed, "permutation");
  std::vector<Rank> order(ranks);
  std::iota(order.begin(), order.end(), 0);
  const auto has_fixed_point = [&order] {
    return std::ranges::any_of(order, [&](const Rank& rank) { return rank == &rank - order.data(); });
  };
  while (has_fixed_point()) {
    for (std::size_t left = ranks; left > 1; --left) std::swap(order[left - 1], order[random.below(left)]);
  }
  return order;
}

} // namespace

Partners::Partners(const Pattern& pattern, std::span<const std::uint32_t> node_of_rank, std::uint64_t seed) {
  if (pattern.kind == PatternKind::permutation) {
    sender = receiver = derangement(node_of_rank.size(), seed);
    for (std::size_t rank = 0; rank < receiver.size(); ++rank)
      sender[static_cast<std::size_t>(receiver[rank])] = static_cast<Rank>(rank);
  }
  if (pattern.algorithm != AllreduceAlgorithm::hierarchical) return;
  std::unordered_map<std::uint32_t, std::size_t> numbers;
  for (const std::uint32_t node : node_of_rank) {
    const std::size_t number = numbers.try_emplace(node, nodes.size()).first->second;
    nodes.resize(numbers.size());
    nodes[number].push_back(static_cast<Rank>(seatings.size()));
    seatings.push_back(
        {.node = static_cast<Rank>(number), .position = static_cast<Rank>(nodes[number].size() - 1)});
  }
  const auto least = static_cast<Rank>(std::ranges::min_element(nodes, {}, &std::vector<Rank>::size)->size());
  for (Seating& seating : seatings) seating = {nodes, seating.node, seating.position, least};
}

Program play(const PatternRank& part) {
  switch (part.pattern.kind) {
  case PatternKind::pingpong: return part.rank < 2 ? pingpong(part) : nothing();
  case PatternKind::stream: return part.rank < 2 ? stream(part) : nothing();
  case PatternKind::ring: return shift(part, 1);
  case PatternKind::pairwise: return shift(part, part.ranks - 1);
  case PatternKind::incast: return incast(part);
  case PatternKind::alltoall: return alltoall(part);
  case PatternKind::permutation: return permutation(part);
  case PatternKind::allreduce:
  case PatternKind::allgather:
  case PatternKind::reduce_scatter:
  case PatternKind::bcast: return collective(part);
  case PatternKind::farm:
    if (part.rounds == 0) return nothing();
    return part.rank == 0 ? farm_manager(part) : farm_worker(part);
  case PatternKind::random: break;
  }
  throw std::logic_error("this pattern has no fixed parts");
}

Demand pattern_demand(const Pattern& pattern, Rank rank_count, Rank ranks_per_node) {
  const double ranks = rank_count;
  const auto count = static_cast<double>(pattern.count);
  const auto window =
      static_cast<double>(std::min<std::uint64_t>(pattern.window, std::max(pattern.count, pattern.warmup)));
  const auto demand = [&](double per_round, double at_once, double pairs) {
    return Demand{per_round * count, pattern.size, 2 * at_once * static_cast<double>(pattern.size),
                  count > 0 ? at_once : 0, count > 0 ? pairs : 0};
  };

  const double all_pairs = ranks * (ranks - 1);
  switch (pattern.kind) {
  case PatternKind::pingpong: return demand(2, 1, 2);
  case PatternKind::stream: return pattern.bidirectional ? demand(2, 2 * window, 2) : demand(1, window, 2);
  case PatternKind::ring: return demand(ranks, ranks, ranks);
  case PatternKind::pairwise: return demand(ranks, ranks, std::min(ranks * count, all_pairs));
  case PatternKind::incast: return demand(ranks - 1, (ranks - 1) * window, ranks - 1);
  case PatternKind::alltoall: return demand(all_pairs, all_pairs, all_pairs);
  case PatternKind::allreduce:
    return demand(messages_in_allreduce(pattern, rank_count, ranks_per_node),
                  pattern.algorithm != AllreduceAlgorithm::recursive_doubling ? 1 : ranks, ranks);
  case PatternKind::bcast: return demand(ranks - 1, ranks - 1, ranks - 1);
  case PatternKind::permutation: return demand(ranks, ranks * window, ranks);
  case PatternKind::allgather:
  case PatternKind::reduce_scatter: return demand(all_pairs, ranks, ranks);
  case PatternKind::random: return random_demand(pattern, ranks);
  case PatternKind::farm:
    return {count, std::max<std::uint64_t>(pattern.size, 1),
            2 * (ranks - 1) * pattern.window * static_cast<double>(pattern.size),
            (ranks - 1) * pattern.window, ranks - 1};
  }
  return {};
}

} // namespace twinrail::scenarios
