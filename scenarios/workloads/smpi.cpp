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
  Operation operation{verbs[static_cast<std::size_t>(message.kind)], message.envelope};
  operation.size = is_send(operation.verb) ? message.sent.first : message.received.first;
  operation.is_synchronous = message.mode == core::SendMode::synchronous;
  if (message.mode == core::SendMode::buffered) operation.verb = Verb::bsend;
  return operation;
}

Operation in_context_of(const SmpiAction& action, Operation step) {
  if (action.kind > Kind::send_and_receive) step.envelope.context = collective_context;
  return step;
}

/// The messages of a rank's lines that have not ended, and the requests that no wait has taken yet.
class OpenRequests {
public:
  explicit OpenRequests(const std::vector<SmpiAction>& actions)
      : actions_(actions), messages_of_line_(actions.size()), is_taken_(actions.size()) {}

  Operation begin(std::uint32_t line, Operation operation) {
    operation.step = line;
    if (makes_request(line)) ++untaken_;
    if (is_blocking(operation.verb)) {
      on_ended(line);
    } else {
      operation.receipts = &receipts_;
      ++messages_of_line_[line];
    }
    return operation;
  }

  Operation wait_for_news() { return wait_for_any(receipts_); }

  bool is_open(std::size_t line) {
    read_receipts();
    return messages_of_line_[line] > 0;
  }

  void take(std::size_t line) {
    if (!is_taken_[line]) --untaken_;
    is_taken_[line] = true;
  }

  /// Takes the request that ended first. False if none has.
  bool take_any() {
    read_receipts();
    while (!ended_.empty() && is_taken_[ended_.front()]) ended_.pop_front();
    if (!ended_.empty()) take(ended_.front());
    return !ended_.empty();
  }

  bool are_all_taken() const { return untaken_ == 0; }

private:
  bool makes_request(std::size_t line) const {
    return actions_[line].kind == Kind::isend || actions_[line].kind == Kind::irecv;
  }

  void on_ended(std::size_t line) {
    if (makes_request(line)) ended_.push_back(line);
  }

  void read_receipts() {
    while (!receipts_.statuses.empty()) {
      const std::size_t line = receipts_.take().cookie;
      --messages_of_line_[line];
      on_ended(line);
    }
  }

  const std::vector<SmpiAction>& actions_;
  Receipts receipts_;
  std::vector<std::uint32_t> messages_of_line_;
  std::vector<bool> is_taken_;
  std::deque<std::size_t> ended_;
  std::size_t untaken_ = 0;
};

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
    if (action.kind == Kind::wait) {
      const Operation request = operation_of(actions[static_cast<std::size_t>(action.other)]);
      if (!is_blocking(request.verb)) open -= static_cast<double>(request.size);
    }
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
  OpenRequests requests(actions);
  for (std::uint32_t position = 0; position < actions.size(); ++position) {
    const SmpiAction& action = actions[position];
    if (is_message(action.kind)) {
      co_yield requests.begin(position, operation_of(action));
    } else if (action.kind == Kind::wait) {
      while (requests.is_open(static_cast<std::size_t>(action.other))) co_yield requests.wait_for_news();
      requests.take(static_cast<std::size_t>(action.other));
    } else if (action.kind == Kind::waitall || action.kind == Kind::waitsome) {
      if (action.kind == Kind::waitall) co_yield wait_all;
      for (std::int32_t left = action.other; left > 0 && !requests.are_all_taken(); --left) {
        while (!requests.take_any()) co_yield requests.wait_for_news();
      }
    } else if (has_steps(action.kind)) {
      // A line's messages are waited for by themselves, since earlier requests may have to outlast them.
      for (Program steps = steps_of(action, rank); const Operation* step = steps.next();) {
        if (step->verb != Verb::waitall) co_yield requests.begin(position, in_context_of(action, *step));
        while (step->verb == Verb::waitall && requests.is_open(position)) co_yield requests.wait_for_news();
      }
    }
    if (action.work > 0)
      co_yield compute_for(
          core::from_seconds(action.kind == Kind::sleep ? action.work : action.work / flop_rate));
  }

  // The receipts must outlive a request that nothing waits for.
  for (std::size_t position = 0; position < actions.size(); ++position) {
    while (requests.is_open(position)) co_yield requests.wait_for_news();
  }
}

std::string SmpiTrace::place_of(Rank rank, std::uint32_t step) const {
  const SmpiAction& action = actions_of(rank)[step];
  return fmt::format("{}:{}", contents_.file_names[action.file], action.line);
}

} // namespace twinrail::scenarios
