#include "scenarios/format/tables.hpp"

namespace twinrail::scenarios {
namespace {

Table<ConnectionSpec> connection_table() {
  const Json faults{{"type", "array"}, {"x-values", "a list, as for faults"}};
  Codec<std::string> folder = file_path();
  folder.schema["x-values"] = "a folder";
  return Table<ConnectionSpec>()
      .add("faults", handled_elsewhere<ConnectionSpec>(faults),
           "Faults on each connection, where rank 0 accepted and rank 1 connected")
      .add("record", &ConnectionSpec::record, folder,
           "Where the accepting rank writes a trace of each connection");
}

} // namespace

Json connections_schema() { return connection_table().schema(); }

ConnectionSpec read_connections(const Node& node, const Scenario& scenario) {
  if (!scenario.runs_application()) node.fail("only an application can accept a connection; remove it");
  ConnectionSpec connections;
  connection_table().read(node, connections);
  if (node.has("faults")) connections.faults = read_faults(node["faults"], scenario.for_connection());
  for (std::size_t i = 0; i < connections.faults.size(); ++i) {
    if (acts_on_rank(connections.faults[i].action))
      node["faults"][i].fail(
          "kill and pause act on a process, not on a connection; use rail_down or rail_stall");
  }
  return connections;
}

Json write_connections(const Scenario& scenario) {
  Json connections = connection_table().write(*scenario.connections);
  if (!scenario.connections->faults.empty()) connections["faults"] = write_faults(scenario.for_connection());
  return connections;
}

} // namespace twinrail::scenarios
