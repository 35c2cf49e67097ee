#include "scenarios/format/mca_export.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <cmath>

#include "scenarios/format/mca_names.hpp"
#include "scenarios/format/tables.hpp"
#include "scenarios/text/text_file.hpp"

namespace twinrail::scenarios {
namespace {

using Values = std::map<std::string, std::string>;

/// By dotted path. A text keeps JSON's escapes, so that it cannot leave its comment.
void flatten(const Json& json, const std::string& path, Values& values) {
  if (json.is_object()) {
    for (const auto& [key, value] : json.items())
      flatten(value, path.empty() ? key : fmt::format("{}.{}", path, key), values);
    return;
  }
  const std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  values[path] = json.is_string() ? text.substr(1, text.size() - 2) : text;
}

class Exporter {
public:
  Exporter(const Scenario& scenario, int version) : scenario_(scenario), version_(version) {}

  std::string run() {
    text_ = fmt::format("# From the twinrail scenario {}, for Open MPI {}. Sizes include its headers.\n",
                        in_quotes(scenario_.name), version_);
    choose_components();
    Json saved;
    write_rails_and_protocol(scenario_, saved);
    for (std::size_t index = 0; index < scenario_.rails.size(); ++index)
      write_rail(scenario_.rails[index], saved["rails"][index]);

    text_ += "\n# All rails\n";
    const Json of_rails = rail_protocol_table().write(scenario_.protocol);
    for (const auto& item : of_rails.items()) saved["protocol"].erase(item.key());
    flatten(saved["protocol"], "", unwritten_);
    list_unwritten();
    for (const auto& [name, parameter] : scenario_.mca_parameters) {
      const auto own = written_.find(name);
      if (!parameter.is_used && (own == written_.end() || own->second != parameter.value))
        text_ += fmt::format("# Not taken from the scenario's mca_file: {}{}{}\n", name,
                             parameter.value.empty() ? "" : " = ", parameter.value);
    }
    return text_;
  }

private:
  std::string_view shm_component() const { return version_ < 5 ? "vader" : "sm"; }

  /// Empty if this version has none.
  std::string_view component_of(const RailSpec& rail) const {
    if (rail.kind == RailKind::shm) return shm_component();
    if (rail.kind == RailKind::verbs && version_ < 5) return "openib";
    return mca::is_tcp(rail) ? "tcp" : "";
  }

  /// Where UCX or libfabric is installed, Open MPI would otherwise use that and ignore the whole file.
  void choose_components() {
    std::set<std::string_view> components{"self", shm_component()};
    for (const RailSpec& rail : scenario_.rails) components.insert(component_of(rail));
    if (components.contains("")) {
      text_ += "# Some rail has no component, so the choice is left to Open MPI. The btl parameters count "
               "only with pml = ob1.\n";
      return;
    }
    write("pml", "", "ob1");
    write("btl", "", fmt::format("{}", fmt::join(components, ",")));
  }

  void write_rail(const RailSpec& rail, Json saved) {
    text_ += fmt::format("\n# Rail {} ({})\n", in_quotes(rail.name), name_of(rail.kind));
    for (const char* key : {"name", "kind", "protocol"}) saved.erase(key);
    flatten(saved, "", unwritten_);
    flatten(rail_protocol_table().write(rail.protocol), "", unwritten_);

    component_ = component_of(rail);
    if (component_.empty()) {
      text_ += fmt::format("# Open MPI {} has no component for {}.\n", version_,
                           rail.kind == RailKind::ofi ? "this provider that heeds these sizes"
                                                      : name_of(rail.kind));
      return list_unwritten();
    }
    for (const mca::Equivalent& each : mca::equivalents_for(rail.kind, rail.protocol)) {
      if (each.key != "ring_slots" || rail.protocol.ring_slots > 0)
        write(each.name, each.key, rail.protocol.*each.member + each.header_in(version_));
    }
    write(mca::exclusivity, "exclusivity", rail.exclusivity);
    // Open MPI uses it only to weigh rails against each other. Its `sm` has no such parameter.
    if (!rail.has_platform() && component_ != "sm")
      write("btl_{}_bandwidth", "bandwidth",
            std::clamp(std::llround(rail.bandwidth * 8e-6), 1LL, 0xffffffffLL));
    if (rail.kind == RailKind::shm) write_single_copy(rail.protocol);
    if (rail.kind == RailKind::verbs) write_openib(rail);
    if (mca::is_tcp(rail)) unwritten_.erase("ofi.provider");
    list_unwritten();
  }

  void write_single_copy(const core::RailParameters& protocol) {
    std::string mechanism = protocol.single_copy ? "cma" : version_ < 5 ? "none" : "^cma,knem,xpmem";
    // twinrail has one mechanism for all three, so the choice among them stays the file's.
    for (const char* name : {"btl_sm_single_copy_mechanism", "btl_vader_single_copy_mechanism", "smsc"}) {
      for (const char* other : {"xpmem", "knem"}) {
        if (protocol.single_copy && boost::iequals(value_in_file(name), other)) mechanism = other;
      }
    }
    write(version_ < 5 ? mca::copy_mechanism : mca::copy_components, "single_copy", mechanism);
    if (protocol.ring_slots == 0) text_ += "# To turn the rings off there too, set ring_peers to 0.\n";
  }

  void write_openib(const RailSpec& rail) {
    const backends::VerbsSettings& verbs = rail.settings.verbs;
    write("btl_openib_allow_ib", "", 1);
    write(mca::use_eager_rdma, rail.protocol.ring_slots == 0 ? "ring_slots" : "",
          rail.protocol.ring_slots > 0 ? 1 : 0);
    if (write(mca::receive_queues, "receive_credits", queues_of(rail)))
      unwritten_.erase("verbs.shared_receive_buffers");
    const double power =
        std::ceil(std::log2(core::to_seconds(verbs.timeout) / core::to_seconds(mca::timeout_unit)) - 1e-9);
    write(mca::timeout, "verbs.timeout", std::clamp(static_cast<int>(power), 1, 31));
    write(mca::retries, "verbs.retries", verbs.retries);
    write(mca::service_level, "verbs.service_level", unsigned{verbs.service_level});
    if (verbs.gid_index) write(mca::gid_index, "verbs.gid_index", *verbs.gid_index);
  }

  /// The file's own list, which says more, for as long as it fits the rail.
  std::string queues_of(const RailSpec& rail) const {
    const std::uint32_t credits = rail.protocol.receive_credits;
    const std::uint32_t shared = rail.settings.verbs.shared_receive_buffers.value_or(0);
    const std::uint32_t small = rail.protocol.eager_limit + mca::largest_header;
    const std::uint32_t large = rail.protocol.fragment_size + mca::fragment_header;
    std::string of_file = value_in_file(std::string(mca::receive_queues));
    if (const auto queues = mca::queues_in(of_file); queues && queues->credits == credits &&
                                                     queues->shared_buffers == shared &&
                                                     queues->largest_size >= std::max(small, large))
      return of_file;

    const auto queue = [&](std::uint32_t size) {
      return shared > 0 ? fmt::format("S,{},{},{},{}", size, shared, shared * 3 / 4, credits)
                        : fmt::format("P,{},{}", size, credits);
    };
    return large > small ? queue(small) + ":" + queue(large) : queue(small);
  }

  std::string value_in_file(const std::string& name) const {
    const auto found = scenario_.mca_parameters.find(name);
    return found != scenario_.mca_parameters.end() ? found->second.value : "";
  }

  /// Open MPI has one value for all adapters of a kind, and the first rail's stands. False if that is
  /// another.
  bool write(std::string_view pattern, std::string_view key, const auto& value) {
    const auto [entry, is_new] =
        written_.try_emplace(mca::name_for(pattern, component_), fmt::to_string(value));
    if (is_new) text_ += fmt::format("{} = {}\n", entry->first, entry->second);
    if (entry->second != fmt::to_string(value)) return false;
    unwritten_.erase(std::string(key));
    return true;
  }

  void list_unwritten() {
    for (const auto& [key, value] : std::exchange(unwritten_, {}))
      text_ += fmt::format("# No equivalent: {} = {}\n", key, value);
  }

  const Scenario& scenario_;
  int version_;
  std::string text_;
  Values written_;   ///< By Open MPI's name.
  Values unwritten_; ///< Of the rail at hand, by twinrail's key.
  std::string_view component_;
};

} // namespace

std::string to_mca(const Scenario& scenario, int open_mpi_version) {
  return Exporter(scenario, open_mpi_version).run();
}

} // namespace twinrail::scenarios
