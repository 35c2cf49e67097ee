#include <fmt/core.h>

#include "scenarios/format/workload_tables.hpp"

namespace twinrail::scenarios {
namespace {

using core::Rank;

Codec<core::Tag> tag() { return count<core::Tag>(0, INT32_MAX); }

Codec<StepExpectation> step_expectation() {
  return Table<StepExpectation>()
      .add("from", &StepExpectation::from, optional(rank_number()),
           "The sender that a receive or probe must find")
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
          .add("to", &Step::to, optional(rank_number()), "A send's destination")
          .add("from", &Step::from, optional(or_word("any", core::any_source, rank_number())),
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
      const Rank rank = rank_in_key(node, key);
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

} // namespace

const Table<Script>& script_table() {
  static const Table<Script> table = Table<Script>().add(
      "script", script_codec(), "The steps of each rank, by its number", Presence::required);
  return table;
}

void check_script(const Node& node, const Script& script, Rank ranks, const Scenario& scenario) {
  const auto& by_tag = scenario.protocol.contexts_ordered_by_tag;
  for (const auto& [rank, steps] : script) {
    const Node list = node[std::to_string(rank)];
    require_rank(list, rank, ranks);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Step& step = steps[i];
      if (step.to >= ranks) require_rank(list[i]["to"], *step.to, ranks);
      if (step.from >= ranks) require_rank(list[i]["from"], *step.from, ranks);
      if (step.tag == core::any_tag &&
          std::find(by_tag.begin(), by_tag.end(), step.context.value_or(0)) != by_tag.end()) {
        list[i]["tag"].fail(R"(this context has "any_tag": false; name the tag, or change that)");
      }
    }
  }
}

} // namespace twinrail::scenarios
