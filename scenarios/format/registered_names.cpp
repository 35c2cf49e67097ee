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

Arguments read_declared(const Node& node, Arguments declared, const std::string& owner,
                        bool is_in_use = true) {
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
    if (!value.has_value() && is_in_use) node.fail(fmt::format(R"({} needs "{}"; add it)", owner, name));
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

void require_policy(const Node& node, const Catalog& catalog, const PolicyKindInfo& kind) {
  const Catalog::Names names = catalog.policies(kind.kind);
  const std::string typed = node.json().get<std::string>();
  if (is_among(typed, names)) return;
  if (const PolicyType* other = catalog.own_policy(typed)) {
    node.fail(fmt::format("{} is no {}; name it in protocol.{}", node.quoted(), kind.noun,
                          policy_kinds[other->make.index()].key));
  }
  node.fail(fmt::format("{} is not a choice here; {}{}", node.quoted(), suggest(typed, names),
                        catalog.plugins().empty() ? " (one of your own needs its --plugin)" : ""));
}

/// Fills in the defaults of the policies in use, so that a saved scenario states all their arguments.
void resolve_policy_arguments(const Node& node, Scenario& scenario, bool must_be_known) {
  Protocol& protocol = scenario.protocol;
  const auto is_in_use = [&](const std::string& name) {
    return std::ranges::any_of(policy_kinds,
                               [&](const auto& each) { return protocol.name_of(each.kind) == name; });
  };
  Catalog::Names with_arguments;
  for (const PolicyKindInfo& each : policy_kinds) {
    for (const std::string_view name : scenario.catalog.policies(each.kind)) {
      const PolicyType* type = scenario.catalog.own_policy(std::string(name));
      if (type == nullptr || type->arguments.empty()) continue;
      with_arguments.push_back(name);
      if (name == protocol.name_of(each.kind)) protocol.arguments.try_emplace(std::string(name));
    }
  }
  for (auto& [name, arguments] : protocol.arguments) {
    if (const PolicyType* type = scenario.catalog.own_policy(name)) {
      for (const auto& stated : arguments)
        scenario.stated_parameters.insert(fmt::format("arguments.{}.{}", name, stated.first));
      arguments = read_declared(node[name], type->arguments, name, is_in_use(name));
      std::erase_if(arguments, [](const auto& entry) { return !entry.second.has_value(); });
      if (!is_in_use(name))
        scenario.notes.push_back(
            fmt::format("protocol.arguments.{} has no effect, since protocol.{} is not {}", name,
                        policy_kinds[type->make.index()].key, name));
    } else if (must_be_known) {
      node[name].fail(with_arguments.empty()
                          ? "no policy here takes arguments; give its --plugin, or remove it"
                          : "no policy of that name takes arguments; " + suggest(name, with_arguments));
    }
  }
}

/// Refuses or notes the policies that would never be asked.
void check_policies_apply(const Node& node, Scenario& scenario) {
  const Protocol& protocol = scenario.protocol;
  const bool has_own_timer = protocol.is_own(PolicyKind::retransmit_timer);
  if (!protocol.reliability && (protocol.control_needs_acks() || has_own_timer))
    node[has_own_timer ? "retransmit_timer" : "congestion_control"].fail(
        R"(needs acks; turn "reliability" on)");

  for (const RailSpec& rail : scenario.rails) {
    if (has_own_timer && rail.protocol.ack_timeout)
      scenario.notes.push_back(fmt::format("rail {} has a fixed ack_timeout, so {} chooses only its back-off",
                                           rail.name, protocol.retransmit_timer));
  }
  const bool has_marks =
      std::ranges::any_of(scenario.rails, [](const RailSpec& rail) { return rail.ecn.has_value(); });
  const bool is_known =
      is_among(protocol.congestion_control, scenario.catalog.policies(PolicyKind::congestion_control));
  if (scenario.backend == Backend::sim && !has_marks && is_known && protocol.heeds_marks(scenario.catalog))
    scenario.notes.push_back(
        fmt::format(R"(no rail has "ecn", so {} gets no marks)", protocol.congestion_control));
}

void resolve_policies(const Node& node, Scenario& scenario, bool must_be_known) {
  for (const PolicyKindInfo& each : policy_kinds) {
    if (must_be_known && node.has(each.key)) require_policy(node[each.key], scenario.catalog, each);
  }
  resolve_policy_arguments(node["arguments"], scenario, must_be_known);
  try {
    // A policy that refuses its arguments should say so now, and not in every rank.
    PolicyChoice own = scenario.protocol;
    if (scenario.catalog.own_policy(own.scheduler) == nullptr) own.scheduler = PolicyChoice().scheduler;
    if (must_be_known) own.make_policies(scenario.catalog);
  } catch (const InputError& error) {
    node.fail(error.what());
  }
  check_policies_apply(node, scenario);
}

} // namespace

Codec<Arguments> arguments_codec() {
  const auto read = [](const Node& node, Arguments& arguments) {
    require_object(node);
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

Codec<std::map<std::string, Arguments>> policy_arguments_codec() {
  using ByName = std::map<std::string, Arguments>;
  const Codec<Arguments> each = arguments_codec();
  const auto read = [each](const Node& node, ByName& all) {
    require_object(node);
    for (const auto& item : node.json().items()) {
      if (!item.value().is_null()) each.read(node[item.key()], all[item.key()]);
    }
  };
  return unless_empty<ByName>({read,
                               [](const ByName& all) { return Json(all); },
                               {{"type", "object"},
                                {"additionalProperties", each.schema},
                                {"x-values", "an object for each policy"}}});
}

void resolve_names(const Node& root, Scenario& scenario, bool must_be_known) {
  const Catalog& catalog = scenario.catalog;
  resolve_policies(root["protocol"], scenario, must_be_known);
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
  Json& protocol = keys["protocol"]["properties"];
  for (const PolicyKindInfo& each : policy_kinds) {
    protocol[each.key].update(position_in(catalog.policies(each.kind)).schema);
    for (const std::string_view name : catalog.policies(each.kind)) {
      const PolicyType* type = catalog.own_policy(std::string(name));
      for (const auto& [key, value] : type != nullptr ? type->arguments : Arguments()) {
        Json& its = protocol["arguments"]["properties"][name];
        its["description"] = fmt::format("The arguments of this {}", each.noun);
        its["properties"][key] = {{"default", value},
                                  {"description", fmt::format("An argument of {}", name)}};
      }
    }
  }
  keys["rails"]["items"]["properties"]["kind"].update(position_in(catalog.rail_kinds()).schema);
  keys["expect"]["properties"]["on"]["propertyNames"] = {{"enum", catalog.backends()}};
  if (catalog.applications().empty()) return;
  for (Json& form : keys["workload"]["anyOf"]) {
    if (form["properties"].contains("application"))
      form["properties"]["application"].update(position_in(catalog.applications()).schema);
  }
}

} // namespace twinrail::scenarios
