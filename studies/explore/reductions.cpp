#include "studies/explore/reductions.hpp"

#include "models/network/graph_routes.hpp"
#include "scenarios/format/load.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::studies {
namespace {

using core::Rank;
using models::Fault;
using scenarios::Pattern;
using scenarios::Scenario;
using scenarios::Script;
using scenarios::Step;

/// Calls `visit(first, count)` for the whole of a list, its halves, its quarters and so on.
void for_each_stretch(std::size_t size, auto visit) {
  for (std::size_t length = size; length > 0; length /= 2) {
    for (std::size_t first = 0; first < size; first += length) visit(first, std::min(length, size - first));
  }
}

/// Values below `value`, from `least` up, ever nearer to it.
std::vector<std::uint64_t> smaller_than(std::uint64_t value, std::uint64_t least) {
  std::vector<std::uint64_t> values;
  for (std::uint64_t gap = value > least ? value - least : 0; gap > 0 && values.size() < 6; gap /= 2)
    values.push_back(value - gap);
  return values;
}

void keep_ranks(Scenario& scenario, Rank ranks) {
  scenario.ranks = ranks;
  std::erase_if(scenario.stragglers,
                [&](const scenarios::Straggler& straggler) { return straggler.rank >= ranks; });
  if (auto* pattern = std::get_if<Pattern>(&scenario.workload))
    std::erase_if(pattern->compute.by_rank, [&](const auto& entry) { return entry.first >= ranks; });
  // One switch has links only for the nodes that are left.
  const auto has_no_link = [&](const Fault& fault) {
    const auto graph = acts_on_links(fault.action)
                           ? scenario.rails[fault.rail.value_or(0)].graph(scenario.nodes())
                           : nullptr;
    return graph && models::GraphRoutes::select_links(*graph, fault.link_selector()).empty();
  };
  std::erase_if(scenario.faults, [&](const Fault& fault) {
    return fault.to >= ranks || fault.from >= ranks || has_no_link(fault);
  });
}

void reduce_pattern(const Scenario& scenario, std::vector<Reduction>& reductions) {
  const auto& pattern = std::get<Pattern>(scenario.workload);
  const auto lower = [&](std::uint64_t Pattern::*member, std::uint64_t least) {
    for (const std::uint64_t value : smaller_than(pattern.*member, least)) {
      reductions.emplace_back(
          [=](Scenario& smaller) { std::get<Pattern>(smaller.workload).*member = value; });
    }
  };
  lower(&Pattern::count, 1);
  for (const std::uint64_t ranks : smaller_than(static_cast<std::uint64_t>(scenario.ranks), 2)) {
    reductions.emplace_back([=](Scenario& smaller) { keep_ranks(smaller, static_cast<Rank>(ranks)); });
  }
  lower(&Pattern::warmup, 0);
  if (!pattern.sizes) lower(&Pattern::size, 1);
}

void reduce_jobs(const scenarios::Jobs& jobs, std::vector<Reduction>& reductions) {
  const auto add = [&](auto change) {
    reductions.emplace_back([=](Scenario& smaller) { change(std::get<scenarios::Jobs>(smaller.workload)); });
  };
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    if (jobs.size() > 1)
      add([=](scenarios::Jobs& fewer) { fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(job)); });
    const auto* pattern = std::get_if<Pattern>(&jobs[job].workload);
    for (const std::uint64_t count : smaller_than(pattern != nullptr ? pattern->count : 0, 1))
      add([=](scenarios::Jobs& shorter) { std::get<Pattern>(shorter[job].workload).count = count; });
  }
}

// Scripts

struct Position {
  Rank rank;
  std::size_t step;
};

std::uint64_t repeats(const Step& step) { return step.repeat.value_or(1); }

/// Takes `count` repeats off a send, and as many off the receives that fit it best.
void remove_messages(Script& script, Position position, std::uint64_t count) {
  Step& send = script[position.rank][position.step];
  send.repeat = repeats(send) - count;
  for (const bool exactly : {true, false}) {
    for (Step& receive : script[*send.to]) {
      const auto fits = [&](auto wanted, auto got) {
        return wanted == got || (!exactly && wanted == core::any_source);
      };
      if (!is_receive(receive.verb) || receive.context.value_or(0) != send.context.value_or(0)) continue;
      if (!fits(*receive.from, position.rank) || !fits(receive.tag.value_or(0), send.tag.value_or(0)))
        continue;
      const std::uint64_t taken = std::min(count, repeats(receive));
      receive.repeat = repeats(receive) - taken;
      count -= taken;
    }
  }
}

/// Drops the steps and ranks that are left with nothing to do, and numbers the other ranks without gaps.
void tidy(Scenario& scenario) {
  auto& script = std::get<Script>(scenario.workload);
  std::map<Rank, Rank> renamed;
  for (auto& [rank, steps] : script) {
    std::erase_if(steps, [](const Step& step) { return repeats(step) == 0; });
    for (Step& step : steps) {
      if (step.repeat == 1) step.repeat.reset();
      for (const Rank named : {rank, step.to.value_or(rank), step.from.value_or(rank)})
        renamed[named == core::any_source ? rank : named] = 0;
    }
  }
  Rank ranks = 0;
  for (auto& entry : renamed) entry.second = ranks++;
  const auto rename = [&](std::optional<Rank>& rank) {
    if (rank >= 0) rank = renamed.contains(*rank) ? renamed[*rank] : INT32_MAX;
  };

  Script compact;
  for (auto& [rank, steps] : script) {
    for (Step& step : steps) {
      rename(step.to);
      rename(step.from);
    }
    if (!steps.empty()) compact[renamed[rank]] = std::move(steps);
  }
  script = std::move(compact);
  for (Fault& fault : scenario.faults) {
    rename(fault.to);
    rename(fault.from);
  }
  for (scenarios::Straggler& straggler : scenario.stragglers) rename(straggler.rank);
  keep_ranks(scenario, std::max(ranks, 1));
}

void reduce_script(const Script& script, std::vector<Reduction>& reductions) {
  const auto add = [&](const std::function<void(Script&)>& change) {
    reductions.emplace_back([=](Scenario& smaller) {
      change(std::get<Script>(smaller.workload));
      tidy(smaller);
    });
  };
  const auto removable = std::make_shared<std::vector<Position>>();
  std::uint64_t largest = 0;
  for (const auto& [rank, steps] : script) {
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (!is_receive(steps[i].verb)) removable->push_back({rank, i});
      largest = std::max(largest, steps[i].size.value_or(0));
    }
  }

  for_each_stretch(removable->size(), [&](std::size_t first, std::size_t count) {
    add([=](Script& smaller) {
      for (const Position position : std::span(*removable).subspan(first, count)) {
        Step& step = smaller[position.rank][position.step];
        if (is_send(step.verb)) remove_messages(smaller, position, repeats(step));
        step.repeat = 0;
      }
    });
  });
  for (const Position position : *removable) {
    const Step& step = script.at(position.rank)[position.step];
    for (const std::uint64_t kept : smaller_than(is_send(step.verb) ? repeats(step) : 0, 1)) {
      add([position, fewer = repeats(step) - kept](Script& smaller) {
        remove_messages(smaller, position, fewer);
      });
    }
  }
  for (const std::uint64_t most : smaller_than(largest, 1)) {
    add([=](Script& smaller) {
      for (auto& [rank, steps] : smaller) {
        for (Step& step : steps) step.size = std::min(step.size, std::optional(most));
      }
    });
  }
}

} // namespace

std::vector<Reduction> fewer_faults(const Scenario& scenario) {
  std::vector<Reduction> reductions;
  for_each_stretch(scenario.faults.size(), [&](std::size_t first, std::size_t count) {
    reductions.emplace_back([=](Scenario& smaller) {
      const auto start = smaller.faults.begin() + static_cast<std::ptrdiff_t>(first);
      smaller.faults.erase(start, start + static_cast<std::ptrdiff_t>(count));
    });
  });
  // An earlier fault lets the workload end earlier.
  for (std::size_t i = 0; i < scenario.faults.size(); ++i) {
    for (const auto member : {&Fault::nth, &Fault::after_frames}) {
      for (const std::uint64_t value : smaller_than((scenario.faults[i].*member).value_or(0), 1)) {
        reductions.emplace_back([=](Scenario& smaller) { smaller.faults[i].*member = value; });
      }
    }
  }
  return reductions;
}

std::vector<Reduction> less_work(const Scenario& scenario) {
  std::vector<Reduction> reductions;
  if (const auto* script = std::get_if<Script>(&scenario.workload)) reduce_script(*script, reductions);
  if (std::holds_alternative<Pattern>(scenario.workload)) reduce_pattern(scenario, reductions);
  if (const auto* jobs = std::get_if<scenarios::Jobs>(&scenario.workload)) reduce_jobs(*jobs, reductions);
  return reductions;
}

std::vector<Reduction> lower_capacities(const Scenario& scenario) {
  using core::RailParameters;
  std::vector<Reduction> reductions;
  for (const auto& [member, least] :
       {std::pair(&RailParameters::receive_credits, 1U), {&RailParameters::ring_slots, 0U}}) {
    std::uint32_t largest = 0;
    for (const scenarios::RailSpec& rail : scenario.rails) largest = std::max(largest, rail.protocol.*member);
    for (const std::uint64_t most : smaller_than(largest, least)) {
      reductions.emplace_back(
          [capacity = member, limit = static_cast<std::uint32_t>(most)](Scenario& smaller) {
            smaller.protocol.*capacity = std::min(smaller.protocol.*capacity, limit);
            for (scenarios::RailSpec& rail : smaller.rails)
              rail.protocol.*capacity = std::min(rail.protocol.*capacity, limit);
          });
    }
  }
  for (const auto member : {&core::Parameters::ack_window, &core::Parameters::fragment_pool}) {
    for (const std::uint64_t value : smaller_than(scenario.protocol.*member, 1))
      reductions.emplace_back(
          [=](Scenario& smaller) { smaller.protocol.*member = static_cast<std::uint32_t>(value); });
  }
  return reductions;
}

std::vector<Reduction> nearer_to(const Scenario& original, const Scenario& scenario) {
  std::vector<Reduction> reductions;
  const std::vector<std::string> settings = differences(original, scenario);
  for (const std::string& setting : settings) {
    if (!setting.starts_with("protocol.") && !setting.starts_with("rails.")) continue;
    try {
      Scenario plainer =
          scenarios::parse_scenario(resolved_json(scenario), {.settings = {setting},
                                                              .schedule = schedule_of(scenario.workload),
                                                              .catalog = scenario.catalog,
                                                              .command = scenario.command});
      plainer.source = scenario.source;
      // With `pause`, a buffer that is taken away comes back as the default.
      if (differences(original, plainer).size() < settings.size())
        reductions.emplace_back([plainer](Scenario& changed) { changed = plainer; });
    } catch (const InputError&) {
      // Another key has to be put back first, as a buffer has to before the model.
      continue;
    }
  }
  return reductions;
}

void pin_faults(Scenario& scenario, const reports::Result& result) {
  std::vector<Fault> pinned;
  for (std::size_t i = 0; i < scenario.faults.size(); ++i) {
    const Fault& fault = scenario.faults[i];
    const reports::FaultUse& use = result.faults[i];
    if (use.fired > 0 && (!acts_on_frames(fault.action) || use.hits.size() < use.fired)) {
      pinned.push_back(fault);
      continue;
    }
    for (const auto& [rank, nth] : use.hits) {
      pinned.push_back({.action = fault.action,
                        .rail = fault.rail,
                        .from = fault.from,
                        .to = rank,
                        .frame = fault.frame,
                        .nth = nth,
                        .by = fault.by,
                        .jitter = fault.jitter,
                        .part = fault.part,
                        .optional = true});
    }
  }
  scenario.faults = std::move(pinned);
}

} // namespace twinrail::studies
