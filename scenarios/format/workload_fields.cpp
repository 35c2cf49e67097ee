#include <fmt/core.h>

#include <charconv>

#include "scenarios/format/tables.hpp"

namespace twinrail::scenarios {
namespace {

using core::Rank;

constexpr std::uint64_t largest_message = std::uint64_t{1} << 44U;
constexpr std::uint64_t most_repeats = 1'000'000'000'000;
// A stream's window would have the receiver of an incast post 64 buffers for each sender.
constexpr std::uint32_t incast_window = 4;
constexpr std::uint32_t farm_window = 10;

Codec<std::uint64_t> message_size() { return size<std::uint64_t>(0, largest_message); }
Codec<Rank> rank() { return count<Rank>(0, most_ranks - 1); }
Codec<core::Tag> tag() { return count<core::Tag>(0, INT32_MAX); }

// Patterns

const Table<Pattern>& pattern_table() {
  static const Table<Pattern> table =
      Table<Pattern>()
          .add("pattern", &Pattern::kind,
               choice<PatternKind>({"pingpong", "stream", "ring", "pairwise", "incast", "alltoall", "farm"}),
               "Who sends to whom", Presence::required)
          .add("size", &Pattern::size, message_size(), "Of each message")
          .add("count", &Pattern::count, count<std::uint64_t>(0, most_repeats),
               "Round trips, rounds, messages from each sender, or a farm's tasks in all")
          .add("warmup", &Pattern::warmup, count<std::uint64_t>(0, most_repeats),
               "An untimed count that comes first")
          .add("window", &Pattern::window, count(1, 1U << 20U),
               "Messages posted at a time: by stream, by incast (4), or to each worker of a farm (10)")
          .add("bidirectional", &Pattern::bidirectional, boolean(), "stream: both ranks send");
  return table;
}

bool has_window(const Pattern& pattern) {
  return pattern.kind == PatternKind::stream || pattern.kind == PatternKind::incast ||
         pattern.kind == PatternKind::farm;
}

Pattern read_pattern(const Node& node) {
  Pattern pattern;
  pattern_table().read(node, pattern);
  if (pattern.kind == PatternKind::incast && !node.has("window")) pattern.window = incast_window;
  if (pattern.kind == PatternKind::farm && !node.has("window")) pattern.window = farm_window;
  if (pattern.bidirectional && pattern.kind != PatternKind::stream)
    node["bidirectional"].fail("applies only to stream; remove it");
  return pattern;
}

Json write_pattern(const Pattern& pattern) {
  Json json = pattern_table().write(pattern);
  if (!has_window(pattern)) json.erase("window");
  if (pattern.kind != PatternKind::stream) json.erase("bidirectional");
  return json;
}

// Scripts

Codec<StepExpectation> step_expectation() {
  return Table<StepExpectation>()
      .add("from", &StepExpectation::from, optional(rank()), "The sender that a receive or probe must find")
      .add("tag", &StepExpectation::tag, optional(tag()), "The tag that it must find")
      .add("size", &StepExpectation::size, optional(message_size()),
           "The whole length of the message, even if truncated")
      .add("error", &StepExpectation::error,
           optional(choice({"truncated", "peer_failed"}, core::Error::truncated)),
           "The error that the step must end with; none by default")
      .add("within", &StepExpectation::within, optional(duration()), "The longest that it may take")
      .codec();
}

void check_keys(const Node& node, const Step& step) {
  const bool looks = is_receive(step.verb) || step.verb == Verb::probe;
  const bool moves = is_send(step.verb) || looks;
  const auto rule = [&](std::string_view key, bool allowed, bool needed) {
    if (allowed && !needed) return;
    const bool given = node.json().contains(key) && node.has(key);
    if (given && !allowed) node[key].fail(fmt::format("{} does not take it; remove it", node["op"].quoted()));
    if (!given && needed) node.fail(fmt::format("{} needs \"{}\"; add it", node["op"].quoted(), key));
  };
  rule("to", is_send(step.verb), is_send(step.verb));
  rule("from", looks, looks);
  rule("size", moves, is_send(step.verb));
  rule("tag", moves, false);
  rule("context", moves, false);
  rule("time", step.verb == Verb::compute, step.verb == Verb::compute);
  rule("expect", step.verb != Verb::compute, false);
  if (is_send(step.verb) && step.tag == core::any_tag)
    node["tag"].fail(R"(only a receive can take "any"; give a number)");
  if (step.expect && !looks && (step.expect->from || step.expect->tag || step.expect->size)) {
    node["expect"].fail(R"(only a receive or probe finds a message; keep just "error" and "within")");
  }
}

Codec<std::vector<Step>> steps_codec() {
  Codec<Step> step =
      Table<Step>()
          .add("op", &Step::verb,
               choice<Verb>(
                   {"send", "ssend", "bsend", "isend", "recv", "irecv", "probe", "waitall", "compute"}),
               "What to do", Presence::required)
          .add("to", &Step::to, optional(rank()), "A send's destination")
          .add("from", &Step::from, optional(or_word("any", core::any_source, rank())),
               "The source of a receive or probe")
          .add("tag", &Step::tag, optional(or_word("any", core::any_tag, tag())), "0 by default")
          .add("context", &Step::context, optional(count<core::Context>(0, UINT16_MAX)), "0 by default")
          .add("size", &Step::size, optional(message_size()),
               "Of the message, or of a receive's buffer (by default the largest send)")
          .add("time", &Step::time, optional(duration()), "How long to compute")
          .add("repeat", &Step::repeat, optional(count<std::uint64_t>(0, most_repeats)),
               "How many times; 1 by default")
          .add("expect", &Step::expect, optional(step_expectation()), "What the step must get")
          .codec();
  step.read = [read = step.read](const Node& node, Step& value) {
    read(node, value);
    check_keys(node, value);
  };
  return list_of(step);
}

void default_receive_sizes(Script& script) {
  std::uint64_t largest = 0;
  for (const auto& [rank, steps] : script) {
    for (const Step& step : steps) largest = std::max(largest, is_send(step.verb) ? *step.size : 0);
  }
  for (auto& [rank, steps] : script) {
    for (Step& step : steps) {
      if (is_receive(step.verb) && !step.size) step.size = largest;
    }
  }
}

Codec<Script> script_codec() {
  const auto steps = steps_codec();
  const auto read = [steps](const Node& node, Script& script) {
    if (!node.json().is_object())
      node.fail(R"(expected the steps of each rank, as in {"0": [...], "1": [...]})");
    for (const auto& item : node.json().items()) {
      const std::string& key = item.key();
      Rank rank = -1;
      std::from_chars(key.data(), key.data() + key.size(), rank);
      if (rank < 0 || std::to_string(rank) != key)
        node[key].fail(R"(is not a rank; the keys are "0", "1" and so on)");
      if (!item.value().is_null()) steps.read(node[key], script[rank]);
    }
    default_receive_sizes(script);
  };
  const auto write = [steps](const Script& script) {
    Json json = Json::object();
    for (const auto& [rank, list] : script) json[std::to_string(rank)] = steps.write(list);
    return json;
  };
  return {read,
          write,
          {{"type", "object"},
           {"patternProperties", {{"^(0|[1-9][0-9]*)$", steps.schema}}},
           {"additionalProperties", false}}};
}

const Table<Script>& script_table() {
  static const Table<Script> table = Table<Script>().add(
      "script", script_codec(), "The steps of each rank, by its number", Presence::required);
  return table;
}

void check_script(const Node& node, const Script& script, const Scenario& scenario) {
  const auto& by_tag = scenario.protocol.contexts_ordered_by_tag;
  const auto out_of_range = [&](Rank rank) {
    return fmt::format("rank {} is out of range with {} ranks; set \"ranks\" to {} or more", rank,
                       scenario.ranks, rank + 1L);
  };
  for (const auto& [rank, steps] : script) {
    const Node list = node[std::to_string(rank)];
    if (rank >= scenario.ranks) list.fail(out_of_range(rank));
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Step& step = steps[i];
      if (step.to >= scenario.ranks) list[i]["to"].fail(out_of_range(*step.to));
      if (step.from >= scenario.ranks) list[i]["from"].fail(out_of_range(*step.from));
      if (step.tag == core::any_tag &&
          std::find(by_tag.begin(), by_tag.end(), step.context.value_or(0)) != by_tag.end()) {
        list[i]["tag"].fail(R"(this context has "any_tag": false; name the tag, or change that)");
      }
    }
  }
}

} // namespace

Codec<Workload> workload_codec() {
  const auto read = [](const Node& node, Workload& workload) {
    if (node.has("file"))
      node["file"].fail(
          R"(this version of twinrail does not read workload files; use "pattern" or "script")");
    if (node.has("pattern") && node.has("script"))
      node.fail(R"(has both "pattern" and "script"; remove one)");
    if (node.has("script")) {
      script_table().read(node, workload.emplace<Script>());
    } else {
      workload = read_pattern(node);
    }
  };
  const auto write = [](const Workload& workload) {
    const auto* pattern = std::get_if<Pattern>(&workload);
    return pattern != nullptr ? write_pattern(*pattern) : script_table().write(std::get<Script>(workload));
  };
  return {read, write, {{"anyOf", {pattern_table().schema(), script_table().schema()}}}};
}

void check_workload(const Node& workload, const Scenario& scenario) {
  if (const auto* script = std::get_if<Script>(&scenario.workload)) {
    check_script(workload["script"], *script, scenario);
  } else if (scenario.ranks < 2 && std::get<Pattern>(scenario.workload).kind != PatternKind::ring) {
    workload["pattern"].fail(R"(needs at least 2 ranks; raise "ranks")");
  }
}

} // namespace twinrail::scenarios
