// The keys whose values depend on what the program has registered.

#include <fmt/format.h>

#include "reports/value_json.hpp"
#include "scenarios/format/tables.hpp"
#include "scenarios/text/quantity.hpp"

namespace twinrail::scenarios {
namespace {

bool is_among(const std::string& name, const Catalog::Names& names) {
  return std::ranges::count(names, name) > 0;
}

void require_among(const Node& node, const Catalog::Names& names) {
  std::size_t position = 0;
  position_in(names).read(node, position);
}

/// Units are taken as they are elsewhere, so that a sweep can run over 1KiB..1MiB.
Value read_like(const Node& node, const Value& example) {
  const Json& json = node.json();
  if (!example.has_value()) return json.get<Value>();
  if (std::holds_alternative<std::string>(example.variant())) {
    if (json.is_number_float())
      node.fail("is a text, and as a number 1.10 would be 1.1; put it in double quotes");
    return json.is_string() ? json.get<std::string>() : json.dump();
  }
  if (std::holds_alternative<double>(example.variant()))
    return json.is_number() ? json.get<double>() : read_quantity(node, parse_seconds);
  if (json.is_number_integer() || json.is_boolean()) return json.get<Value>();
  return read_whole(node, json.is_string() ? Measure::bytes : Measure::count, 0, INT64_MAX);
}

Arguments read_declared(const Node& node, Arguments declared, const std::string& owner) {
  Catalog::Names names;
  for (const auto& entry : declared) names.emplace_back(entry.first);
  for (const auto& item : node.json().items()) {
    if (item.value().is_null()) continue;
    const auto found = declared.find(item.key());
    if (found == declared.end()) {
      node[item.key()].fail(
          names.empty() ? owner + " takes no arguments; remove it"
                        : fmt::format("{} has no such argument; {}", owner, suggest(item.key(), names)));
    }
    found->second = read_like(node[item.key()], found->second);
  }
  for (const auto& [name, value] : declared) {
    if (!value.has_value()) node.fail(fmt::format(R"({} needs "{}"; add it)", owner, name));
  }
  return declared;
}

void resolve_application(const Node& workload, Scenario& scenario, ApplicationCall& call) {
  if (scenario.catalog.applications().empty())
    workload["application"].fail("this program has none; run the one that registers it");
  require_among(workload["application"], scenario.catalog.applications());
  const Application& application = scenario.catalog.application(call.name);
  call.arguments = read_declared(workload["arguments"], application.arguments, call.name);
  call.depends_on_timing = application.depends_on_timing;
}

void resolve_rail(const Node& node, const Catalog& catalog, RailSpec& rail, bool must_be_known) {
  if (must_be_known && node.has("kind")) require_among(node["kind"], catalog.rail_kinds());
  if (!rail.kind.is_own()) return;
  if (!is_among(name_of(rail.kind), catalog.rail_kinds())) {
    if (!must_be_known) return;
    node["profile"].fail(fmt::format(
        R"(it is of kind {}, which this program does not have; give the rail a "kind")", name_of(rail.kind)));
  }
  const RailType& type = catalog.own_rail(rail.kind);
  rail.settings.own = {read_declared(node["arguments"], type.arguments, name_of(rail.kind)), type.open};
}

} // namespace

Codec<Arguments> arguments_codec() {
  const auto read = [](const Node& node, Arguments& arguments) {
    if (!node.json().is_object())
      node.fail(fmt::format("expected an object in curly brackets, not {}", node.quoted()));
    for (const auto& item : node.json().items()) {
      if (item.value().is_structured()) node[item.key()].fail("an argument is a number or a text");
      if (!item.value().is_null()) arguments[item.key()] = item.value().get<Value>();
    }
  };
  return unless_empty<Arguments>({read,
                                  [](const Arguments& arguments) { return Json(arguments); },
                                  {{"type", "object"},
                                   {"additionalProperties", {{"type", {"number", "string", "boolean"}}}},
                                   {"x-values", "numbers and texts, by name"}}});
}

void resolve_names(const Node& root, Scenario& scenario, bool must_be_known) {
  const Catalog& catalog = scenario.catalog;
  if (must_be_known && root["protocol"].has("scheduler"))
    require_among(root["protocol"]["scheduler"], catalog.schedulers());
  const Node rails = root["rails"];
  for (std::size_t i = 0; i < scenario.rails.size(); ++i) {
    const Node node = i < rails.json().size() ? rails[i] : rails[std::to_string(i)];
    resolve_rail(node, catalog, scenario.rails[i], must_be_known);
  }
  auto* call = std::get_if<ApplicationCall>(&scenario.workload);
  if (call != nullptr && (must_be_known || is_among(call->name, catalog.applications())))
    resolve_application(root["workload"], scenario, *call);

  const Node on = root["expect"]["on"];
  if (!must_be_known || !on.json().is_object()) return;
  for (const auto& item : on.json().items()) {
    if (!is_among(item.key(), catalog.backends()))
      on[item.key()].fail("is not a backend; " + suggest(item.key(), catalog.backends()));
  }
}

void offer_names(const Catalog& catalog, Json& scenario_schema) {
  Json& keys = scenario_schema["properties"];
  keys["protocol"]["properties"]["scheduler"].update(position_in(catalog.schedulers()).schema);
  keys["rails"]["items"]["properties"]["kind"].update(position_in(catalog.rail_kinds()).schema);
  keys["expect"]["properties"]["on"]["propertyNames"] = {{"enum", catalog.backends()}};
  if (catalog.applications().empty()) return;
  keys["workload"]["anyOf"].back()["properties"]["application"].update(
      position_in(catalog.applications()).schema);
}

} // namespace twinrail::scenarios
