#include <fmt/core.h>

#include <regex>

#include "scenarios/format/profile.hpp"
#include "scenarios/format/tables.hpp"
#include "scenarios/text/text_file.hpp"

namespace twinrail::scenarios {
namespace {

using models::Curve;
using models::FrameCosts;
using models::SizedCosts;

constexpr int profile_version = 1;

Codec<Curve> curve_codec() {
  const auto bytes = size<std::uint64_t>(0, largest_message);
  const auto time = duration();
  const auto read = [=](const Node& node, Curve& curve) {
    require_list(node);
    curve.points.assign(node.json().size(), {});
    for (std::size_t i = 0; i < curve.points.size(); ++i) {
      const Node pair = node[i];
      if (!pair.json().is_array() || pair.json().size() != 2)
        pair.fail(R"(expected a size and a time, as in ["4KiB", "250ns"])");
      bytes.read(pair[std::size_t{0}], curve.points[i].size);
      time.read(pair[1], curve.points[i].time);
      if (curve.points[i].time > std::chrono::minutes(1)) pair.fail("is more than a minute; lower it");
      if (i > 0 && curve.points[i].size <= curve.points[i - 1].size)
        pair.fail("is no larger than the size before; sort the points");
    }
  };
  const auto write = [=](const Curve& curve) {
    Json points;
    for (const Curve::Point& point : curve.points)
      points.push_back(Json::array({bytes.write(point.size), time.write(point.time)}));
    return points;
  };
  return {read,
          write,
          {{"type", "array"},
           {"items", {{"type", "array"}, {"minItems", 2}, {"maxItems", 2}}},
           {"x-values", "a list, each [SIZE, TIME]"}}};
}

const Table<Profile>& profile_table() {
  static const Table<Profile> table =
      Table<Profile>()
          .add("version", version_codec<Profile>(profile_version), "Of this format", Presence::required)
          .add("source", &Profile::source, text(), "What was measured")
          .add("kind", &Profile::kind, kind_codec(), "The transport", Presence::required)
          .add("latency", &Profile::latency, duration(), "From node to node", Presence::required)
          .add("bandwidth", &Profile::bandwidth, rate(), "In each direction", Presence::required)
          .add("costs", &Profile::costs, costs_codec(), "Of frames, by size")
          .add("first_fragment_size", &Profile::first_fragment_size, optional(size(0, 8U << 20U)),
               "As the fit assumed it");
  return table;
}

} // namespace

Codec<SizedCosts> costs_codec() {
  const Codec<FrameCosts> frames =
      Table<FrameCosts>()
          .add("delay", &FrameCosts::delay, curve_codec(), "Is added to a frame's way")
          .add("gap", &FrameCosts::gap, curve_codec(), "Passes before the rank's next frame may leave")
          .add("processor", &FrameCosts::processor, curve_codec(),
               "Occupies each end while the frame travels")
          .codec();
  return unless_empty(
      Table<SizedCosts>()
          .add("copied", &SizedCosts::copied, unless_empty(frames), "By the bytes that travel in a frame")
          .add("direct", &SizedCosts::direct, unless_empty(frames), "By the bytes of a get or put")
          .codec());
}

void Profile::apply_to(RailSpec& rail) const {
  // The pair that was measured is taken to have shared a switch, and a topology states each link's latency.
  rail.latency = models::port_count(rail.topology) ? latency / 2 : latency;
  rail.bandwidth = bandwidth;
  static_cast<models::HostCosts&>(rail) = {.costs = costs};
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
