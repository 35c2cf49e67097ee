#include <fmt/core.h>

#include <set>

#include "scenarios/format/load.hpp"
#include "scenarios/format/tables.hpp"

namespace twinrail::scenarios {
namespace {

constexpr int scenario_version = 1;

struct ContextSpec {
  std::optional<core::Context> id;
  bool any_tag = true;
};

Codec<Scenario> contexts_codec() {
  const auto list =
      list_of(Table<ContextSpec>()
                  .add("id", &ContextSpec::id, optional(count<core::Context>(0, UINT16_MAX)),
                       "The context; by default its position in the list")
                  .add("any_tag", &ContextSpec::any_tag, boolean(),
                       "false forbids any-tag receives, so that order is kept only within a tag")
                  .codec());
  const auto read = [list](const Node& node, Scenario& scenario) {
    std::vector<ContextSpec> contexts;
    list.read(node, contexts);
    std::set<core::Context> listed;
    for (std::size_t i = 0; i < contexts.size(); ++i) {
      const core::Context id = contexts[i].id.value_or(i);
      if (!listed.insert(id).second) node[i].fail(fmt::format("context {} is listed twice; keep one", id));
      if (!contexts[i].any_tag) scenario.protocol.contexts_ordered_by_tag.push_back(id);
    }
  };
  const auto write = [list](const Scenario& scenario) {
    std::vector<ContextSpec> contexts;
    for (const core::Context id : scenario.protocol.contexts_ordered_by_tag) contexts.push_back({id, false});
    return contexts.empty() && !is_ordered_by_tag(scenario.workload) ? Json() : list.write(contexts);
  };
  return {read, write, list.schema};
}

Table<Scenario> make_scenario_table() {
  const auto some_time = duration(std::chrono::nanoseconds(1));
  return Table<Scenario>()
      .add("$schema", handled_elsewhere<Scenario>(text().schema), "For editors; twinrail ignores it")
      .add("version", version_codec<Scenario>(scenario_version), "Of this format")
      .add("extends", handled_elsewhere<Scenario>(text().schema),
           "A file to start from: objects merge, and lists replace")
      .add("name", &Scenario::name, text(), "For the summary and the result; by default the file's")
      .add("seed", &Scenario::seed, count<std::uint64_t>(0, UINT64_MAX), "All that is random follows from it")
      .add("ranks", &Scenario::ranks, count<core::Rank>(1, most_ranks), "Processes that take part")
      .add("ranks_per_node", &Scenario::ranks_per_node, count<core::Rank>(1, most_ranks),
           "Ranks on one node also get a rail named shm")
      .add("node", node_codec(), "The inside of a simulated node, which makes shm cheaper between some ranks")
      .add("mapping", &Scenario::mapping, choice<Mapping>({"block", "cyclic", "random"}),
           "How ranks are dealt to nodes")
      .add("payload", &Scenario::payload, choice<PayloadMode>({"checked", "unchecked", "none"}),
           "Real bytes verified on arrival, real bytes for benchmarks, or sizes only")
      .add("time_limit", &Scenario::time_limit,
           or_word<std::optional<core::Time>>("none", std::nullopt, optional(some_time)),
           "A run that lasts longer has stalled")
      .add("stall_timeout", &Scenario::stall_timeout, or_auto(some_time),
           "A run in which nothing completes or arrives for this long has stalled")
      .add("contexts", contexts_codec(), "Contexts with special rules")
      .add("rails", handled_elsewhere<Scenario>(rails_schema()),
           "The fabrics; by default one verbs rail, net")
      .add("protocol", handled_elsewhere<Scenario>(protocol_table().schema()),
           "Protocol parameters; some defaults follow a rail's kind")
      .add("workload", &Scenario::workload, workload_codec(),
           R"(What the ranks do, such as {"pattern": "pingpong", "size": 8, "count": 1000})",
           Presence::required)
      .add("cpu_factor", &Scenario::cpu_factor, optional(real(0, 1e6)),
           "A simulated MPI program's CPU time counts this many times; by default 0, so that runs repeat")
      .add("poll_cost", &Scenario::poll_cost, optional(some_time),
           "How long a simulated test or nonblocking probe takes that finds nothing; by default 100ns")
      .add("stragglers", &Scenario::stragglers, stragglers_codec(), "Ranks whose computations take longer")
      .add("faults", handled_elsewhere<Scenario>(faults_schema()), "What goes wrong, on any backend")
      .add("connections", handled_elsewhere<Scenario>(connections_schema()),
           "Faults and recording for the connections that ranks accept")
      .add("check_invariants", &Scenario::check_invariants, flag(),
           "Check the protocol's internal state as the run goes; explore turns it on")
      .add("expect", handled_elsewhere<Scenario>(expect_schema()),
           "What the result must be; any number in it takes min and max");
}

const Table<Scenario>& scenario_table() {
  static const Table<Scenario> table = make_scenario_table();
  return table;
}

Json scenario_schema(const Catalog& catalog) {
  Json schema = scenario_table().schema();
  offer_names(catalog, schema);
  return schema;
}

/// Says whether there was another workload.
bool put_program_in(Document& document, const ProgramCommand& command) {
  const bool had_another = document.root().has("workload") && !document.root()["workload"].has("program");
  const Json workload{{"program", std::filesystem::path(command.arguments.front()).filename().string()}};
  document.set("workload=" + workload.dump(-1, ' ', false, Json::error_handler_t::replace));
  return had_another;
}

Scenario resolve(Document document, const LoadOptions& options) {
  for (const std::string& setting : options.settings) document.set(setting);
  const bool loses_its_workload = options.command && put_program_in(document, *options.command);
  const Node root = document.root();
  Scenario scenario{.source = document.file(),
                    .bases = document.bases(),
                    .backend = options.backend,
                    .catalog = options.catalog,
                    .name = std::filesystem::path(document.file()).stem().string()};
  scenario.command = options.command;
  if (loses_its_workload) scenario.notes.emplace_back("the program ran in place of the scenario's workload");
  // A newer file has keys that this version does not know, and the version is the better complaint.
  if (root.has("version")) require_version(root["version"], scenario_version);
  scenario_table().read(root, scenario);
  read_workload_file(root, scenario, options.schedule);
  if (!root.has("contexts") && is_ordered_by_tag(scenario.workload))
    scenario.protocol.contexts_ordered_by_tag = {0};
  read_node_file(root, scenario);
  read_rails_and_protocol(root, scenario);
  resolve_names(root, scenario, options.requires_known_names);
  check_workload(root, scenario);
  if (root.has("faults")) scenario.faults = read_faults(root["faults"], scenario, options.lacks_platform);
  if (root.has("connections")) scenario.connections = read_connections(root["connections"], scenario);
  if (root.has("expect")) {
    scenario.expect = read_expectation(root["expect"], scenario);
    scenario.expect_source = root["expect"].json().dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  return scenario;
}

Json write_scenario(const Scenario& scenario) {
  Json root = scenario_table().write(scenario);
  write_rails_and_protocol(scenario, root);
  if (!scenario.faults.empty()) root["faults"] = write_faults(scenario);
  if (scenario.connections) root["connections"] = write_connections(scenario);
  if (!scenario.expect_source.empty()) root["expect"] = Json::parse(scenario.expect_source);
  return root;
}

void list_differences(const Json& value, const Json& base, const std::string& path,
                      std::vector<std::string>& settings) {
  if (value == base) return;
  const bool is_alike =
      value.type() == base.type() && (value.is_object() || (path == "rails" && value.size() == base.size()));
  if (!is_alike) {
    settings.push_back(path + "=" + (value.is_string() ? value.get<std::string>() : value.dump()));
    return;
  }
  const auto inside = [&](const std::string& key) {
    return path.empty() ? key : fmt::format("{}.{}", path, key);
  };
  std::size_t index = 0;
  for (const auto& item : value.items()) {
    list_differences(item.value(), base.is_array() ? base[index++] : base.value(item.key(), Json()),
                     inside(item.key()), settings);
  }
  for (const auto& item : base.items()) {
    if (base.is_object() && !value.contains(item.key())) settings.push_back(inside(item.key()) + "=null");
  }
}

void list_keys(const Json& schema, const std::string& prefix, std::vector<KeyHelp>& keys) {
  for (const char* alternatives : {"anyOf", "oneOf"}) {
    for (const Json& alternative : schema.value(alternatives, Json::array()))
      list_keys(alternative, prefix, keys);
  }
  if (schema.contains("items")) list_keys(schema["items"], prefix + "N.", keys);
  for (const Json& each_rank : schema.value("patternProperties", Json::object()))
    list_keys(each_rank, prefix + "RANK.", keys);

  const Json properties = schema.value("properties", Json::object());
  for (const auto& [name, property] : properties.items()) {
    const Json value = property.value("default", Json());
    const std::string default_value = value.is_null()     ? ""
                                      : value.is_string() ? value.get<std::string>()
                                                          : value.dump();
    // A job has the keys of a pattern or a script, and two of its own.
    if (prefix == "workload.jobs.N." && name != "name" && name != "ranks") continue;
    keys.push_back(
        {prefix + name, property.value("x-values", ""), default_value, property.value("description", "")});
    // A rail's own protocol keys are those already listed under "protocol".
    if (name != "protocol" || prefix.empty()) list_keys(property, prefix + name + ".", keys);
  }
}

} // namespace

Scenario load_scenario(const std::filesystem::path& file, const LoadOptions& options) {
  return resolve(Document::read(file), options);
}

Scenario parse_scenario(std::string_view text, const LoadOptions& options,
                        const std::filesystem::path& path) {
  return resolve(Document(text, path), options);
}

std::string resolved_json(const Scenario& scenario) {
  return write_scenario(scenario).dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::vector<std::string> differences(const Scenario& scenario, const Scenario& base) {
  std::vector<std::string> settings;
  list_differences(write_scenario(scenario), write_scenario(base), "", settings);
  return settings;
}

std::string json_schema(const Catalog& catalog) {
  Json schema = scenario_schema(catalog);
  schema["$schema"] = "https://json-schema.org/draft/2020-12/schema";
  schema["title"] = "twinrail scenario";
  // A file for an MPI program has no workload, and one that extends another may give just a part of it.
  schema.erase("required");
  for (Json& form : schema["properties"]["workload"]["anyOf"]) form.erase("required");
  return schema.dump(2) + "\n";
}

std::string to_json(const KeyHelp& key) {
  return Json{{"key", key.path}, {"values", key.values}, {"default", key.default_value}, {"help", key.help}}
      .dump();
}

std::vector<KeyHelp> scenario_keys(const Catalog& catalog) {
  std::vector<KeyHelp> keys;
  list_keys(scenario_schema(catalog), "", keys);
  // Alternatives can have a key in common.
  std::set<std::string> listed;
  std::erase_if(keys, [&](const KeyHelp& key) { return !listed.insert(key.path).second; });
  return keys;
}

} // namespace twinrail::scenarios
