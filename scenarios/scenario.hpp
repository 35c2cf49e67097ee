#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "backends/host/devices.hpp"
#include "backends/rail/rail_settings.hpp"
#include "core/parameters.hpp"
#include "models/faults/fault.hpp"
#include "models/network/rail_model.hpp"
#include "scenarios/expectation.hpp"
#include "scenarios/policy_choice.hpp"
#include "scenarios/workloads/workload.hpp"

namespace twinrail::scenarios {

enum class Mapping : std::uint8_t { block, cyclic, random };
enum class PayloadMode : std::uint8_t { checked, unchecked, none };

struct RailSpec : models::RailModel {
  std::string name;
  RailKind kind = RailKind::verbs;
  std::uint32_t exclusivity = 0;
  core::RailParameters protocol;
  backends::RailSettings settings;
  std::string device; ///< As JSON text.
  std::uint32_t max_devices = core::max_rails;
  /// Which of a node's devices it takes, once a device of "all" has been made a rail for each.
  std::optional<std::size_t> nth_device;
  bool has_profile = false;

  bool is_within_node() const { return std::holds_alternative<models::WithinNode>(topology); }
  bool has_platform() const { return std::holds_alternative<models::PlatformFile>(topology); }
};

/// The "protocol" object. Its rail parameters are the first rail's kind's; each rail has its own set.
struct Protocol : core::Parameters, core::RailParameters, PolicyChoice {};

/// What to do with the connections that a job's ranks accept.
struct ConnectionSpec {
  /// Ranks and rails are those of `Scenario::for_connection`.
  std::vector<models::Fault> faults;
  std::string record; ///< The folder for their traces, if they are to be recorded.
};

inline constexpr core::Time usual_poll_cost = std::chrono::nanoseconds(100);

/// How the command line says to start an MPI program. It is never saved.
struct ProgramCommand {
  std::vector<std::string> arguments;  ///< The program first.
  std::optional<std::string> launcher; ///< A shell command; by default mpirun.
  /// How long a rank may keep the others waiting for its start, or for its turn to end.
  core::Time timeout = std::chrono::seconds(60);
  bool shows_output = true;
  backends::DeviceWish
      device; ///< On which twinrail hears from ranks on other nodes, if not on the first rail's.
};

/// A line of an Open MPI parameter file.
struct McaParameter {
  std::string value;
  std::uint32_t line = 0;
  bool is_used = false;
};

/// A scenario resolved for one backend: validated, with every default filled in.
struct Scenario {
  std::string source;                       ///< The file, for messages.
  std::vector<std::filesystem::path> bases; ///< The files that it extends.
  Backend backend = Backend::sim;
  Catalog catalog;

  std::string name;
  std::uint64_t seed = 1;
  core::Rank ranks = 2;
  core::Rank ranks_per_node = 1;
  Mapping mapping = Mapping::block;
  models::NodeLayout node;
  PayloadMode payload = PayloadMode::checked;
  std::optional<core::Time> time_limit;
  std::optional<core::Time> stall_timeout;
  std::vector<RailSpec> rails;
  Protocol protocol;
  Workload workload;
  std::optional<ProgramCommand> command;
  std::optional<double> cpu_factor;
  std::optional<core::Time> poll_cost;
  std::vector<Straggler> stragglers;
  std::vector<models::Fault> faults;
  std::optional<ConnectionSpec> connections;
  bool check_invariants = false;
  Expectation expect;
  std::string expect_source; ///< The "expect" object for all backends, as JSON text.

  /// What the user should know of how their files were read.
  std::vector<std::string> notes;
  /// The protocol keys that the user has set, for all rails or for one.
  std::set<std::string, std::less<>> stated_parameters;
  std::map<std::string, McaParameter> mca_parameters; ///< Of its `mca_file`, by name.
  /// For a scenario that comes from a trace and is recorded again: the keys that were left unset at first.
  std::optional<std::vector<std::string>> inherited_default_keys;
  /// Makes the result say which frames each fault hit.
  bool keep_fault_hits = false;
  /// Where to record the run.
  std::optional<std::filesystem::path> trace_file;

  std::uint32_t nodes() const {
    return static_cast<std::uint32_t>((ranks + ranks_per_node - 1) / ranks_per_node);
  }
  std::vector<std::uint32_t> node_of_each_rank() const;
  Demand demand() const { return demand_of(workload, ranks, ranks_per_node); }
  bool was_read_from(const std::filesystem::path& file) const;
  bool runs_application() const { return std::holds_alternative<ApplicationCall>(workload); }
  bool runs_program() const { return std::holds_alternative<MpiProgram>(workload); }
  bool runs_user_code() const { return runs_application() || runs_program(); }
  bool uses_network() const {
    return std::ranges::any_of(rails, [](const RailSpec& rail) { return rail.kind != RailKind::shm; });
  }
  core::RailNeeds needs_of(const RailSpec& rail) const;
  /// What a connection to this job runs: two ranks, with the job's protocol and those of its rails that leave
  /// a node.
  Scenario for_connection() const;
  /// The longest that one firing of a fault can hold things up.
  core::Time longest_fault() const;
  /// The result of a run in which nothing has happened yet.
  reports::Result blank_result() const;
};

} // namespace twinrail::scenarios
