#include <fmt/core.h>

#include <regex>

#include "scenarios/format/cost_fields.hpp"
#include "scenarios/format/profile.hpp"
#include "scenarios/format/tables.hpp"
#include "scenarios/text/text_file.hpp"

namespace twinrail::scenarios {
namespace {

constexpr int profile_version = 1;

Table<Profile> make_profile_table() {
  Table<Profile> table;
  table.add("version", version_codec<Profile>(profile_version), "Of this format", Presence::required)
      .add("source", &Profile::source, text(), "What was measured")
      .add("kind", &Profile::kind, kind_codec(), "The transport", Presence::required)
      .add("latency", &Profile::latency, duration(), "From node to node", Presence::required)
      .add("bandwidth", &Profile::bandwidth, rate(), "In each direction", Presence::required)
      .add("eager_limit", &Profile::eager_limit, optional(size(0, Profile::largest_eager_limit)),
           "As the measurements show it")
      .add("first_fragment_size", &Profile::first_fragment_size,
           optional(size(0, Profile::largest_eager_limit)), "As the fit assumed it");
  return add_host_cost_keys(table);
}

const Table<Profile>& profile_table() {
  static const Table<Profile> table = make_profile_table();
  return table;
}

} // namespace

void Profile::apply_costs_to(RailSpec& rail) const {
  // The pair that was measured is taken to have shared a switch, and a topology states each link's latency.
  rail.latency = models::port_count(rail.topology) ? latency / 2 : latency;
  rail.bandwidth = bandwidth;
  static_cast<models::HostCosts&>(rail) = *this;
}

void Profile::apply_limits_to(core::RailParameters& parameters) const {
  parameters.eager_limit = eager_limit.value_or(parameters.eager_limit);
  parameters.first_fragment_size = first_fragment_size.value_or(parameters.first_fragment_size);
}

Profile load_profile(const std::filesystem::path& file) { return parse_profile(read_text(file), file); }

Profile parse_profile(std::string_view text, const std::filesystem::path& path) {
  const Document document(text, path);
  const Node root = document.root();
  Profile profile;
  if (root.has("workload") || root.has("outcome"))
    root.fail("this is no profile; `twinrail calibrate` makes one");
  if (root.has("version")) require_version(root["version"], profile_version);
  profile_table().read(root, profile);
  return profile;
}

std::string to_json(const Profile& profile) {
  static const std::regex point(R"(\[\s+("\w+"),\s+("\w+")\s+\])");
  return std::regex_replace(
             profile_table().write(profile).dump(2, ' ', false, Json::error_handler_t::replace), point,
             "[$1, $2]") +
         "\n";
}

} // namespace twinrail::scenarios
