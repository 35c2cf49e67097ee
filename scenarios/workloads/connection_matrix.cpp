#include "scenarios/workloads/connection_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

using core::Rank;

constexpr std::size_t most_notices = 10'000'000;

/// What has ended, as an operation's step tells it.
enum class Role : std::uint8_t { send, receive, notice };

constexpr std::uint32_t step_of(std::uint32_t connection, Role role) {
  return connection * 4 + static_cast<std::uint32_t>(role);
}
constexpr std::uint32_t connection_in(std::uint64_t step) { return static_cast<std::uint32_t>(step / 4); }
constexpr Role role_in(std::uint64_t step) { return static_cast<Role>(step % 4); }

} // namespace

ConnectionMatrix::ConnectionMatrix(NamedText file, Rank nodes, std::vector<Connection> connections,
                                   const std::vector<Trigger>& triggers)
    : name_(std::move(file.name)), connections_(std::move(connections)), listeners_(triggers.size()),
      parts_(static_cast<std::size_t>(nodes)) {
  ranks = nodes;
  text = std::move(file.text);
  is_ordered_by_tag = true;
  std::vector<std::vector<Target>> targets(triggers.size());
  for (std::uint32_t index = 0; index < connections_.size(); ++index) {
    const Connection& connection = connections_[index];
    demand.largest_buffer = std::max(demand.largest_buffer, connection.size);
    demand.buffer_bytes += 2 * static_cast<double>(connection.size);
    part_of(connection.to).receives.push_back(index);
    if (!connection.trigger) {
      part_of(connection.from).timed_sends.push_back(index);
      continue;
    }
    const std::uint32_t trigger = *connection.trigger;
    const auto earlier =
        static_cast<std::uint32_t>(triggers[trigger].is_multishot ? targets[trigger].size() : 0);
    std::vector<Target>& own = part_of(connection.from).targets[trigger];
    if (own.empty()) listeners_[trigger].push_back(connection.from);
    own.push_back(targets[trigger].emplace_back(Target{index, triggers[trigger].activations + earlier}));
  }
  demand.messages = demand.open_operations = static_cast<double>(connections_.size());
  for (Part& part : parts_)
    std::ranges::stable_sort(part.timed_sends, {},
                             [this](std::uint32_t index) { return connections_[index].start; });
  require_all_to_start(targets);
  plan_notices();
}

void ConnectionMatrix::require_all_to_start(const std::vector<std::vector<Target>>& targets) const {
  std::vector<std::uint32_t> started;
  for (const Part& part : parts_)
    started.insert(started.end(), part.timed_sends.begin(), part.timed_sends.end());
  std::vector<std::uint32_t> activations(targets.size());
  std::vector<std::size_t> released(targets.size());
  for (std::size_t next = 0; next < started.size(); ++next) {
    const Connection& connection = connections_[started[next]];
    for (const auto trigger : {connection.on_sent, connection.on_received}) {
      if (!trigger) continue;
      ++activations[*trigger];
      const std::vector<Target>& waiting = targets[*trigger];
      for (std::size_t& first = released[*trigger];
           first < waiting.size() && waiting[first].activations <= activations[*trigger]; ++first)
        started.push_back(waiting[first].connection);
    }
  }
  for (std::size_t trigger = 0; trigger < targets.size(); ++trigger) {
    if (released[trigger] == targets[trigger].size()) continue;
    throw InputError(
        fmt::format("{}: this connection would never start, since too few others activate its trigger; add "
                    "one, or remove it",
                    place_of(0, step_of(targets[trigger][released[trigger]].connection, Role::send))));
  }
}

/// In htsim a trigger acts everywhere at once. Here a rank knows only of its own messages. The receiver takes
/// a message's arrival for the end of its send, and any other rank has to be told.
std::vector<std::pair<std::uint32_t, Rank>> ConnectionMatrix::activations_at(std::uint32_t index,
                                                                             bool is_sender) const {
  const Connection& connection = connections_[index];
  std::vector<std::pair<std::uint32_t, Rank>> activations;
  for (const Rank listener :
       connection.on_sent ? std::span(listeners_[*connection.on_sent]) : std::span<const Rank>()) {
    if (is_sender != (listener == connection.to)) activations.emplace_back(*connection.on_sent, listener);
  }
  for (const Rank listener : connection.on_received && !is_sender
                                 ? std::span(listeners_[*connection.on_received])
                                 : std::span<const Rank>())
    activations.emplace_back(*connection.on_received, listener);
  return activations;
}

void ConnectionMatrix::plan_notices() {
  std::size_t notices = 0;
  for (std::uint32_t index = 0; index < connections_.size(); ++index) {
    for (const bool is_sender : {true, false}) {
      const Rank end = is_sender ? connections_[index].from : connections_[index].to;
      for (const auto& [trigger, listener] : activations_at(index, is_sender)) {
        if (listener == end) continue;
        part_of(listener).notices.push_back({index, trigger, end});
        if (++notices > most_notices)
          throw InputError(
              fmt::format("{}: its triggers would take more than {} messages; use fewer or smaller barriers",
                          name_, most_notices));
      }
    }
  }
  if (notices > 0)
    notes.push_back(fmt::format(
        "triggers that act at another rank took {} empty messages, where htsim's take no time", notices));
}

Program ConnectionMatrix::program(Rank rank, Clock& clock, double /*flop_rate*/) const {
  const Part& part = parts_[static_cast<std::size_t>(rank)];
  const core::Time began = clock.now();
  Receipts ended;
  const auto operation = [&](Verb verb, std::uint32_t index, Role role) {
    const Connection& connection = connections_[index];
    return Operation{.verb = verb,
                     .envelope = {is_send(verb) ? connection.to : connection.from, index},
                     .size = connection.size,
                     .step = step_of(index, role),
                     .receipts = &ended};
  };
  std::size_t open = part.receives.size() + part.notices.size() + part.timed_sends.size();
  for (const std::uint32_t index : part.receives) co_yield operation(Verb::irecv, index, Role::receive);
  for (const Notice& notice : part.notices) {
    co_yield {.verb = Verb::irecv,
              .envelope = {notice.from, tag_of_trigger(notice.trigger)},
              .counted = false,
              .step = step_of(notice.connection, Role::notice),
              .receipts = &ended};
  }

  // By trigger: how often it has been activated, and how many of its targets have started.
  std::map<std::uint32_t, std::pair<std::uint32_t, std::size_t>> progress;
  for (auto timed = part.timed_sends.begin(); open > 0;) {
    for (; timed != part.timed_sends.end() && began + connections_[*timed].start <= clock.now(); ++timed)
      co_yield operation(Verb::isend, *timed, Role::send);
    const core::Time next_start =
        timed != part.timed_sends.end() ? began + connections_[*timed].start : core::never;
    co_yield wait_for_any(ended, next_start);
    if (ended.statuses.empty()) continue;

    const core::Status status = ended.take();
    --open;
    const std::uint32_t index = connection_in(status.cookie);
    std::vector<std::pair<std::uint32_t, Rank>> activations;
    if (role_in(status.cookie) == Role::notice) {
      activations.emplace_back(status.envelope.tag - tag_of_trigger(0), rank);
    } else {
      activations = activations_at(index, role_in(status.cookie) == Role::send);
    }
    for (const auto& [trigger, listener] : activations) {
      if (listener != rank) {
        co_yield {.verb = Verb::isend,
                  .envelope = {listener, tag_of_trigger(trigger)},
                  .counted = false,
                  .step = step_of(index, Role::notice)};
        continue;
      }
      const std::vector<Target>& targets = part.targets.at(trigger);
      auto& [count, started] = progress[trigger];
      for (++count; started < targets.size() && targets[started].activations <= count; ++started, ++open)
        co_yield operation(Verb::isend, targets[started].connection, Role::send);
    }
  }
}

std::string ConnectionMatrix::place_of(Rank /*rank*/, std::uint32_t step) const {
  return fmt::format("{}:{}", name_, connections_[connection_in(step)].line);
}

} // namespace twinrail::scenarios
