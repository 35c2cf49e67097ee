#pragma once

// The parts of the scenario format. Each has a file of its own.

#include "scenarios/format/codec.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

// protocol_fields.cpp
core::RailParameters default_parameters(RailKind kind);
const Table<Protocol>& protocol_table();
const Table<core::RailParameters>& rail_protocol_table();

// topology_fields.cpp
Codec<RailSpec> topology_codec();
Codec<RailSpec> platform_codec();

// fabric_fields.cpp
void add_fabric_keys(Table<RailSpec>& table);
/// Checks the keys against each other, and fills in the defaults that depend on others.
void finish_fabric(const Node& node, RailSpec& rail);
void require_ports(const Node& node, const RailSpec& rail, std::uint32_t nodes);

// device_choice.cpp
Codec<std::string> device_codec();

// transport_fields.cpp
void add_transport_keys(Table<RailSpec>& table);
void check_transport(const Node& node, const RailSpec& rail);
/// Makes a simulation of the rail behave as its kind and settings would.
void fit_model_to_transport(RailSpec& rail);

// node_fields.cpp
Codec<Scenario> node_codec();
/// Reads the file that "node" names, and takes the default of ranks_per_node from it.
void read_node_file(const Node& root, Scenario& scenario);
models::Machine parse_hwloc(const std::string& text, const std::string& origin, models::Binding binding);

// rail_fields.cpp
Codec<RailKind> kind_codec();
Json rails_schema();
/// Reads "rails" and "protocol", which depend on each other and on the backend.
void read_rails_and_protocol(const Node& root, Scenario& scenario);
void write_rails_and_protocol(const Scenario& scenario, Json& root);

// workload_fields.cpp
Codec<Workload> workload_codec();
Codec<std::vector<Straggler>> stragglers_codec();
/// Reads the workload's file, if it has one that is not `known`. Takes the ranks from that, or from its jobs.
void read_workload_file(const Node& root, Scenario& scenario, std::shared_ptr<const Schedule> known);
/// Checks the workload and the stragglers against the rest of the scenario.
void check_workload(const Node& root, Scenario& scenario);

// registered_names.cpp
Codec<Arguments> arguments_codec();
Codec<std::map<std::string, Arguments>> policy_arguments_codec();
/// Holds the scenario's names and arguments to its catalog, and fills in from there.
void resolve_names(const Node& root, Scenario& scenario, bool must_be_known);
void offer_names(const Catalog& catalog, Json& scenario_schema);

// fault_fields.cpp
Json faults_schema();
std::vector<models::Fault> read_faults(const Node& node, const Scenario& scenario,
                                       bool lacks_platform = false);
Json write_faults(const Scenario& scenario);

// connection_fields.cpp
Json connections_schema();
ConnectionSpec read_connections(const Node& node, const Scenario& scenario);
Json write_connections(const Scenario& scenario);

// expect_fields.cpp
Json expect_schema();
Expectation read_expectation(const Node& expect, Scenario& scenario);

} // namespace twinrail::scenarios
