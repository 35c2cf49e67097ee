#include "scenarios/workloads/smpi.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace twinrail::scenarios {
namespace {

using core::Rank;
using Kind = SmpiAction::Kind;

/// As in MPI, a collective's messages cannot match the program's own receives.
constexpr core::Context collective_context = 1;

bool is_message(Kind kind) { return kind <= Kind::irecv; }
bool has_steps(Kind kind) { return kind >= Kind::send_and_receive; }

Operation operation_of(const SmpiAction& message) {
  constexpr std::array verbs{Verb::send, Verb::isend, Verb::recv, Verb::irecv};
  const Verb verb = message.is_synchronous ? Verb::ssend : verbs[static_cast<std::size_t>(message.kind)];
  return {verb, message.envelope, is_send(verb) ? message.sent.first : message.received.first};
}

Program send_and_receive(const SmpiAction& action) {
  if (action.other != no_process) co_yield {Verb::irecv, {action.other}, action.received.first};
  if (action.envelope.peer != no_process) co_yield {Verb::isend, action.envelope, action.sent.first};
  co_yield wait_all;
}

} // namespace

SmpiTrace::SmpiTrace(Contents contents, std::string whole_text) : contents_(std::move(contents)) {
  ranks = static_cast<Rank>(contents_.actions.size());
  text = std::move(whole_text);
  fit_unsized_receives();
  for (Rank rank = 0; rank < ranks; ++rank) survey(rank);
}

/// SMPI probes for the size of such a receive.
void SmpiTrace::fit_unsized_receives() {
  LargestSends sends;
  for (Rank rank = 0; rank < ranks; ++rank) {
    for (const SmpiAction& action : actions_of(rank)) {
      if (action.kind <= Kind::isend || action.kind == Kind::send_and_receive)
        sends.add(rank, action.envelope, action.sent.first);
    }
  }
  for (Rank rank = 0; rank < ranks; ++rank) {
    for (SmpiAction& action : contents_.actions[static_cast<std::size_t>(rank)]) {
      if ((action.kind == Kind::recv || action.kind == Kind::irecv) && action.received.first == 0)
        action.received.first = sends.matching(rank, action.envelope);
    }
  }
}

void SmpiTrace::survey(Rank rank) {
  const std::vector<SmpiAction>& actions = actions_of(rank);
  double peak = 0;
  const auto add = [&](const Operation& operation, double already_open) {
    demand.messages += is_send(operation.verb) ? 1 : 0;
    demand.largest_buffer = std::max(demand.largest_buffer, operation.size);
    has_any_tag = has_any_tag || operation.envelope.tag == core::any_tag;
    peak = std::max(peak, already_open + static_cast<double>(operation.size));
    return is_blocking(operation.verb) ? 0 : static_cast<double>(operation.size);
  };

  double open = 0;
  for (const SmpiAction& action : actions) {
    computes = computes || action.work > 0;
    counts_flops = counts_flops || (action.work > 0 && action.kind != Kind::sleep);
    if (is_message(action.kind)) open += add(operation_of(action), open);
    if (action.kind == Kind::wait)
      open -= static_cast<double>(operation_of(actions[static_cast<std::size_t>(action.other)]).size);
    if (action.kind == Kind::waitall) open = 0;
    if (!has_steps(action.kind)) continue;
    double within = 0;
    for (Program steps = steps_of(action, rank); const Operation* step = steps.next();)
      within = step->verb == Verb::waitall ? 0 : within + add(*step, open + within);
  }
  demand.buffer_bytes += peak;
}

Share SmpiTrace::share_of(const SmpiAction::Sizes& sizes) const {
  return [this, &sizes](Rank rank) {
    return sizes.is_list ? contents_.listed_sizes[sizes.first + static_cast<std::size_t>(rank)] : sizes.first;
  };
}

Program SmpiTrace::steps_of(const SmpiAction& action, Rank rank) const {
  const Member self{rank, ranks};
  const Rank root = action.envelope.peer;
  const std::uint64_t size = action.sent.first;
  switch (action.kind) {
  case Kind::send_and_receive: return send_and_receive(action);
  case Kind::barrier: return barrier(self);
  case Kind::bcast: return bcast(self, root, size);
  case Kind::reduce: return reduce(self, root, size);
  case Kind::allreduce: return doubling_allreduce(self, size);
  case Kind::scan: return scan(self, size);
  case Kind::gather: return gather(self, root, size, share_of(action.received));
  case Kind::scatter: return scatter(self, root, share_of(action.sent), action.received.first);
  case Kind::allgather: return allgather(self, share_of(action.received));
  case Kind::exchange: return exchange_pairwise(self, share_of(action.sent), share_of(action.received));
  default: return nothing();
  }
}

Program SmpiTrace::program(Rank rank, Clock& /*clock*/, double flop_rate) const {
  const std::vector<SmpiAction>& actions = actions_of(rank);
  Receipts receipts;
  // A line's messages are waited for by themselves, since earlier requests may have to outlast them.
  std::vector<std::uint32_t> open_of_line(actions.size());
  const auto has_open = [&](std::size_t position) {
    while (!receipts.statuses.empty()) --open_of_line[receipts.take().cookie];
    return open_of_line[position] > 0;
  };
  const auto begun_at = [&](std::uint32_t position, Operation operation) {
    operation.step = position;
    if (actions[position].kind > Kind::send_and_receive) operation.envelope.context = collective_context;
    if (is_blocking(operation.verb)) return operation;
    operation.receipts = &receipts;
    ++open_of_line[position];
    return operation;
  };

  for (std::uint32_t position = 0; position < actions.size(); ++position) {
    const SmpiAction& action = actions[position];
    if (is_message(action.kind)) {
      co_yield begun_at(position, operation_of(action));
    } else if (action.kind == Kind::wait) {
      while (has_open(static_cast<std::size_t>(action.other))) co_yield wait_for_any(receipts);
    } else if (action.kind == Kind::waitall) {
      co_yield wait_all;
    } else if (has_steps(action.kind)) {
      for (Program steps = steps_of(action, rank); const Operation* step = steps.next();) {
        if (step->verb != Verb::waitall) co_yield begun_at(position, *step);
        while (step->verb == Verb::waitall && has_open(position)) co_yield wait_for_any(receipts);
      }
    }
    if (action.work > 0)
      co_yield compute_for(
          core::from_seconds(action.kind == Kind::sleep ? action.work : action.work / flop_rate));
  }

  // The receipts must outlive a request that nothing waits for.
  for (std::size_t position = 0; position < actions.size(); ++position) {
    while (has_open(position)) co_yield wait_for_any(receipts);
  }
}

std::string SmpiTrace::place_of(Rank rank, std::uint32_t step) const {
  const SmpiAction& action = actions_of(rank)[step];
  return fmt::format("{}:{}", contents_.file_names[action.file], action.line);
}

} // namespace twinrail::scenarios
