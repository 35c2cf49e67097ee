#include <fmt/core.h>

#include <set>

#include "reports/value_json.hpp"
#include "scenarios/format/workload_tables.hpp"
#include "scenarios/text/quantity.hpp"

namespace twinrail::scenarios {
namespace {

Codec<reports::Outcome> outcome_codec() {
  return choice<reports::Outcome>({reports::outcome_names.begin(), reports::outcome_names.end()});
}

/// Reads "expect" against the numbers that this scenario's result will have.
class ExpectReader {
public:
  explicit ExpectReader(const Scenario& scenario) : scenario_(scenario) {
    reports::Result result = scenario.blank_result();
    result.latency_ns.emplace();
    for (reports::JobUse& job : result.jobs) job.latency_ns.emplace();
    result.events.emplace_back();
    for (reports::RailUse& rail : result.rails) rail.links.push_back({"0"});
    numbers_ = reports::numbers_of(result);
  }

  void read(const Node& node, Expectation& expectation, bool is_outermost) const {
    require_object(node);
    for (const auto& item : node.json().items()) {
      const std::string& key = item.key();
      const Node value = node[key];
      if (item.value().is_null() || (key == "on" && is_outermost)) continue;
      if (key == "outcome") {
        outcome_codec().read(value, expectation.outcome);
      } else if (key == "digest") {
        text().read(value, expectation.digest.emplace());
      } else if (key == "diagnosis_contains") {
        text().read(value, expectation.diagnosis_contains.emplace_back());
      } else if (key == "answers") {
        read_answers(value, expectation);
      } else {
        read_member(value, {}, key, expectation);
      }
    }
  }

private:
  /// Where a value stands in the result, and in the blank one, which has a single event, and one link on each
  /// rail.
  struct Place {
    std::string real;
    std::string blank;
  };

  void read_answers(const Node& node, Expectation& expectation) const {
    if (!std::holds_alternative<ApplicationCall>(scenario_.workload))
      node.fail("only an application has answers; remove it");
    if (!node.json().is_structured()) node.fail(R"(expected a list, or an object by rank, as in {"0": 42})");
    std::size_t index = 0;
    for (const auto& item : node.json().items()) {
      const Node answer = node.json().is_array() ? node[index++] : node[item.key()];
      const core::Rank rank = rank_in_key(node, item.key());
      require_rank(answer, rank, scenario_.ranks);
      if (answer.json().is_array()) answer.fail("an answer is a number or a text");
      if (answer.json().is_object()) {
        read_bound(answer, "answers." + item.key(), expectation);
      } else if (!answer.json().is_null()) {
        expectation.answers[rank] = answer.json().get<Value>();
      }
    }
  }

  void read_member(const Node& node, const Place& parent, const std::string& key,
                   Expectation& expectation) const {
    const bool is_event =
        parent.blank == "events." && key.find_first_not_of("0123456789") == std::string::npos;
    const bool is_link = numbers_.contains(parent.blank + "0.busy_ns");
    const Place place{parent.real + key, parent.blank + (is_event || is_link ? "0" : key)};
    if (node.json().is_null()) return;
    if (numbers_.contains(place.blank)) {
      read_bound(node, place.real, expectation);
      return;
    }
    const Place inside{place.real + ".", place.blank + "."};
    const std::set<std::string_view> members = members_of(inside.blank);
    if (members.empty()) refuse(node, key, parent.blank);
    if (!node.json().is_structured())
      node.fail(fmt::format("is not one number; bound what is in it, such as \"{}\"", *members.begin()));
    std::size_t index = 0;
    for (const auto& item : node.json().items()) {
      read_member(node.json().is_array() ? node[index++] : node[item.key()], inside, item.key(), expectation);
    }
  }

  std::set<std::string_view> members_of(const std::string& prefix) const {
    std::set<std::string_view> members;
    for (auto it = numbers_.lower_bound(prefix); it != numbers_.end() && it->first.starts_with(prefix);
         ++it) {
      const std::string_view rest = std::string_view(it->first).substr(prefix.size());
      members.insert(rest.substr(0, rest.find('.')));
    }
    return members;
  }

  [[noreturn]] void refuse(const Node& node, const std::string& key, const std::string& prefix) const {
    const std::set<std::string_view> members = members_of(prefix);
    std::vector<std::string_view> known(members.begin(), members.end());
    if (prefix.empty())
      known.insert(known.end(), {"outcome", "digest", "diagnosis_contains", "answers", "on"});
    node.fail("the result has no such number; " + suggest(key, known));
  }

  static double read_limit(const Node& node, ResultUnit unit) {
    // A bare number is in the result's own unit.
    if (node.json().is_number()) return node.json().get<double>();
    switch (unit) {
    case ResultUnit::bytes: return read_quantity(node, parse_bytes);
    case ResultUnit::nanoseconds: return std::round(read_quantity(node, parse_seconds) * 1e12) / 1e3;
    case ResultUnit::bits_per_second: return read_quantity(node, parse_bytes_per_second) * 8;
    case ResultUnit::count: break;
    }
    return read_quantity(node, parse_number);
  }

  static void read_bound(const Node& node, const std::string& path, Expectation& expectation) {
    using Bound = Expectation::Bound;
    const ResultUnit unit = unit_of(path);
    Bound bound{path};
    if (node.json().is_object()) {
      const Codec<double> limit{
          [unit](const Node& side, double& value) { value = read_limit(side, unit); }, {}, Json::object()};
      Table<Bound>()
          .add("min", &Bound::min, optional(limit), "")
          .add("max", &Bound::max, optional(limit), "")
          .read(node, bound);
    } else {
      bound.min = bound.max = read_limit(node, unit);
    }
    if (!bound.min && !bound.max) node.fail(R"(bounds nothing; give "min" or "max")");
    if (bound.min && bound.max && *bound.min > *bound.max) node.fail(R"("min" is above "max"; swap them)");
    // A backend's own bound replaces the general one.
    std::erase_if(expectation.bounds, [&](const Bound& other) { return other.path == path; });
    expectation.bounds.push_back(std::move(bound));
  }

  const Scenario& scenario_;
  std::map<std::string, double> numbers_;
};

/// The keys of "on" that apply, the most particular last. `real` and a kind are the same run if all rails are
/// of that kind.
std::vector<std::string> backends_in_force(const Node& on, Scenario& scenario) {
  std::vector<std::string> names{name_of(scenario.backend)};
  if (scenario.backend.kind() && on.has("real") && !on.has(names.front()))
    scenario.notes.emplace_back("expect.on.real was not checked, since it applies only with --backend real");
  if (scenario.backend != Backend::real) return names;

  std::set<std::string> kinds;
  for (const RailSpec& rail : scenario.rails) kinds.insert(name_of(rail.kind));
  for (const std::string& kind : kinds) {
    if (kinds.size() == 1) {
      names.push_back(kind);
    } else if (on.has(kind)) {
      scenario.notes.push_back(fmt::format(
          "expect.on.{0} was not checked, since not every rail is of kind {0}; bounds for this run go under "
          "expect.on.real",
          kind));
    }
  }
  return names;
}

} // namespace

Expectation read_expectation(const Node& expect, Scenario& scenario) {
  const ExpectReader reader(scenario);
  Expectation expectation;
  reader.read(expect, expectation, true);
  if (!expect.has("on")) return expectation;

  const Node on = expect["on"];
  if (!on.json().is_object()) on.fail(R"(expected bounds by backend, as in {"sim": {...}})");
  // Other backends' bounds are read too, so that a mistake in them shows at once.
  for (const auto& item : on.json().items()) {
    if (Expectation unused; on.has(item.key())) reader.read(on[item.key()], unused, false);
  }
  for (const std::string& backend : backends_in_force(on, scenario)) {
    if (on.has(backend)) reader.read(on[backend], expectation, false);
  }
  return expectation;
}

Json expect_schema() {
  const auto described = [](Json schema, std::string_view help) {
    schema["description"] = help;
    return schema;
  };
  Json outcome = described(outcome_codec().schema, "How the run must end");
  outcome["default"] = "completed";
  return {
      {"type", "object"},
      {"properties",
       {{"outcome", outcome},
        {"digest", described(text().schema, "The digest that the run must have")},
        {"diagnosis_contains",
         described(text().schema, "Text that one sentence of the diagnosis must contain")},
        {"answers", described({{"type", {"array", "object"}}, {"x-values", "a list, or an object by rank"}},
                              "What an application's ranks must return: each a value, or min and max")},
        {"on", described({{"type", "object"}}, "The same keys, for one backend each")}}}};
}

} // namespace twinrail::scenarios
