#include <fmt/format.h>

#include "scenarios/format/cost_fields.hpp"
#include "scenarios/format/mca_file.hpp"
#include "scenarios/format/profile.hpp"
#include "scenarios/format/tables.hpp"
#include "scenarios/text/text_file.hpp"

namespace twinrail::scenarios {
namespace {

Table<RailSpec> make_rail_table() {
  auto table =
      Table<RailSpec>()
          .add("name", &RailSpec::name, text(), "Names the rail in results, faults and --set")
          .add("kind", &RailSpec::kind, kind_codec(),
               "The transport; it sets the defaults and what the rail can do")
          .add("bandwidth", &RailSpec::bandwidth, rate(), "Of each link, in each direction (80Gbps on shm)")
          .add("latency", &RailSpec::latency, duration(),
               "From node to node, or of each link of a topology (200ns on shm)");
  add_fabric_keys(table);
  table
      .add("inline_size", &RailSpec::inline_size, optional(size(0, 256U << 20U)),
           "A simulated transfer of up to this size is done as soon as it is posted; a get only within a "
           "node")
      .add("send_queue", &RailSpec::send_queue, optional(count(1, 1U << 20U)),
           "The transfers to one peer that a simulated rail takes before it is full")
      .add("refuses_single_copy", &RailSpec::refuses_single_copy, flag(),
           "A simulated rail offers gets and puts, and then refuses them");
  add_host_cost_keys(table)
      .add("profile", handled_elsewhere<RailSpec>(file_path().schema),
           "A file from calibrate, for the kind, latency, bandwidth and costs that are not stated")
      .add("loss", &RailSpec::loss, real(0, 0.5),
           "The chance that a simulated packet is lost; every transport but udp resends it by itself")
      .add("exclusivity", &RailSpec::exclusivity, count(0, UINT32_MAX),
           "Only the highest working rails to a peer carry traffic (65536 on shm, 512 on ofi, 100 on "
           "sctp and udp)")
      .add("protocol", handled_elsewhere<RailSpec>(rail_protocol_table().schema()),
           "Sizes, credits and timers for this rail alone")
      .add("device", &RailSpec::device, device_codec(),
           "The adapter or interface for a real run; all makes a rail of each")
      .add("max_devices", &RailSpec::max_devices, count(1, core::max_rails),
           "The most rails that a device of all makes");
  add_transport_keys(table);
  return table;
}

const Table<RailSpec>& rail_table() {
  static const Table<RailSpec> table = make_rail_table();
  return table;
}

RailSpec default_rail(std::string name, RailKind kind) {
  RailSpec rail;
  rail.name = std::move(name);
  rail.kind = kind;
  rail.exclusivity = kind == RailKind::sctp || kind == RailKind::udp ? 100
                     : kind == RailKind::ofi                         ? 512
                                                                     : 1024;
  if (kind == RailKind::udp) rail.packet_size = 1500;
  if (kind == RailKind::shm) {
    rail.exclusivity = 65536;
    rail.bandwidth = 10e9;
    rail.latency = std::chrono::nanoseconds(200);
  }
  return rail;
}

/// By the position of its rail.
using Profiles = std::map<std::size_t, Profile>;

Profiles read_profiles(const Node& rails) {
  Profiles profiles;
  for (std::size_t i = 0; rails.json().is_array() && i < std::min(rails.json().size(), core::max_rails);
       ++i) {
    if (rails[i].has("profile")) profiles[i] = load_profile(existing_file(rails[i]["profile"]));
  }
  return profiles;
}

void lay_under(const Node& node, const Profile& profile, RailSpec& rail, std::vector<std::string>& notes) {
  rail.has_profile = true;
  RailSpec fitted = rail;
  profile.apply_costs_to(fitted);
  if (!node.has("latency")) rail.latency = fitted.latency;
  if (!node.has("bandwidth")) rail.bandwidth = fitted.bandwidth;

  std::vector<std::string_view> stated{"latency", "bandwidth"};
  std::erase_if(stated, [&](std::string_view key) { return !node.has(key); });
  const models::HostCosts none;
  const models::HostCosts& of_profile = profile;
  models::HostCosts& own = rail;
  own = of_profile;
  for (const Field& field : host_cost_table().fields()) {
    if (!node.has(field.name)) continue;
    if (field.name == "costs") own.costs = {};
    field.read(node[field.name], &own);
    if (field.write(&of_profile) != field.write(&none)) stated.push_back(field.name);
  }
  if (name_of(rail.kind) != name_of(profile.kind)) stated.emplace_back("kind");
  if (!stated.empty())
    notes.push_back(
        fmt::format("rail {} has its own {}, and not its profile's", rail.name, fmt::join(stated, " and ")));
}

RailSpec read_rail(const Node& node, std::size_t index, const Profiles& profiles, Scenario& scenario) {
  const auto profile = profiles.find(index);
  RailKind kind = node["name"].json() == "shm" ? RailKind::shm
                  : profile != profiles.end()  ? profile->second.kind
                                               : RailKind::verbs;
  if (node.has("kind")) kind_codec().read(node["kind"], kind);

  RailSpec rail = default_rail(default_rail_name(index), scenario.catalog.resolve(kind));
  rail_table().read(node, rail);
  rail.kind = scenario.catalog.resolve(rail.kind);
  if (profile != profiles.end()) lay_under(node, profile->second, rail, scenario.notes);
  check_transport(node, rail);
  if (rail.name.empty()) node["name"].fail("is empty; give the rail a name");
  if (rail.name == "shm") {
    if (kind != RailKind::shm || !std::holds_alternative<models::Switch>(rail.topology)) {
      node["name"].fail(
          R"("shm" is the memory of each node, of kind shm and without topology; choose another name)");
    }
    rail.topology = models::WithinNode{};
  }
  finish_fabric(node, rail);
  return rail;
}

void check_rail(const Node& node, const RailSpec& rail, const Scenario& scenario) {
  for (const RailSpec& earlier : scenario.rails) {
    if (earlier.name == rail.name)
      node["name"].fail(fmt::format("two rails are called \"{}\"; rename one", rail.name));
    if (node.has("platform") && std::holds_alternative<models::PlatformFile>(earlier.topology)) {
      node["platform"].fail(R"(SimGrid loads one platform file in a run; give the other rails a "topology")");
    }
  }
  require_ports(node, rail, scenario.nodes());
}

void read_rails(const Node& root, const Profiles& profiles, Scenario& scenario) {
  const Node list = root["rails"];
  if (root.has("rails")) {
    require_list(list);
    if (list.json().empty()) list.fail("is empty; add a rail, or leave the key out for the default one");
  } else {
    scenario.rails.push_back(default_rail(default_rail_name(0), RailKind::verbs));
  }
  for (std::size_t i = 0; i < list.json().size() && i <= core::max_rails; ++i) {
    RailSpec rail = read_rail(list[i], i, profiles, scenario);
    check_rail(list[i], rail, scenario);
    scenario.rails.push_back(std::move(rail));
  }

  const bool has_shm = std::any_of(scenario.rails.begin(), scenario.rails.end(),
                                   [](const RailSpec& rail) { return rail.name == "shm"; });
  if (has_shm && scenario.rails.size() == 1 && scenario.nodes() > 1) {
    if (root.has("ranks_per_node"))
      list.fail("no rail joins the nodes; add one, or raise ranks_per_node to ranks");
    scenario.ranks_per_node = scenario.ranks;
  }
  if (!has_shm && scenario.ranks_per_node > 1) {
    scenario.rails.push_back(default_rail("shm", RailKind::shm));
    scenario.rails.back().topology = models::WithinNode{};
  }
  if (scenario.rails.size() > core::max_rails)
    list.fail(fmt::format("there can be at most {}, counting shm; remove some", core::max_rails));
}

} // namespace

Codec<RailKind> kind_codec() {
  return {[](const Node& node, RailKind& kind) {
            std::string name;
            text().read(node, name);
            kind = RailKind(name);
          },
          [](const RailKind& kind) { return Json(name_of(kind)); }, text().schema};
}

Json rails_schema() { return list_schema(rail_table().schema(default_rail("net", RailKind::verbs))); }

void read_rails_and_protocol(const Node& root, Scenario& scenario) {
  const Profiles profiles = read_profiles(root["rails"]);
  read_rails(root, profiles, scenario);
  const Node protocol = root["protocol"];
  const auto note_stated = [&](const Node& node) {
    for (const auto& item : node.json().items()) {
      if (!item.value().is_null()) scenario.stated_parameters.insert(item.key());
    }
  };
  note_stated(protocol);
  const Json nothing = Json::object();
  std::optional<McaFile> mca;
  if (protocol.has("mca_file")) {
    const std::string path = existing_file(protocol["mca_file"]);
    mca.emplace(read_text(path), path);
  }
  for (std::size_t i = 0; i < scenario.rails.size(); ++i) {
    RailSpec& rail = scenario.rails[i];
    rail.kind = scenario.catalog.resolve(scenario.backend.kind().value_or(rail.kind));
    if (rail.is_within_node()) rail.topology = models::WithinNode{scenario.node};

    Protocol layered{scenario.protocol, default_parameters(rail.kind), {}};
    if (const auto profile = profiles.find(i); profile != profiles.end())
      profile->second.apply_limits_to(layered);
    const Node stated = i < root["rails"].json().size() ? root["rails"][i] : root.standing_for(nothing);
    if (mca) mca->apply(stated, rail, layered);
    fit_model_to_transport(rail);
    if (root.has("protocol")) protocol_table().read(protocol, layered);
    if (!protocol.has("checksum")) layered.checksum = layered.reliability;
    if (i == 0) scenario.protocol = layered;

    rail.protocol = layered;
    if (stated.has("protocol")) {
      rail_protocol_table().read(stated["protocol"], rail.protocol);
      note_stated(stated["protocol"]);
    }
  }

  if (!mca) return;
  scenario.stated_parameters.insert(mca->keys_set().begin(), mca->keys_set().end());
  scenario.notes.push_back(mca->note());
  scenario.mca_parameters = mca->parameters();
}

void write_rails_and_protocol(const Scenario& scenario, Json& root) {
  const Json common = protocol_table().write(scenario.protocol);
  root["protocol"] = common;
  for (const RailSpec& rail : scenario.rails) {
    Json written = rail_table().write(rail);
    // A backend may have made it another kind, and would again.
    if (rail.is_within_node()) written["kind"] = name_of(RailKind::shm);
    // Only what differs, so that a later change to "protocol" still reaches the rail.
    const Json own = rail_protocol_table().write(rail.protocol);
    for (const auto& [key, value] : own.items()) {
      if (value != common[key]) written["protocol"][key] = value;
    }
    root["rails"].push_back(std::move(written));
  }
}

} // namespace twinrail::scenarios
