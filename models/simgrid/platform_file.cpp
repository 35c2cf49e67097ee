#include "models/simgrid/platform_file.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <pugixml.hpp>
#include <simgrid/kernel/routing/NetPoint.hpp>
#include <sys/mman.h>
#include <xbt/parse_units.hpp>

#include <filesystem>
#include <fstream>
#include <memory>

#include "models/simgrid/versions.hpp"

namespace twinrail::models {
namespace {

namespace sg = simgrid::s4u;

std::vector<std::string> values_in(const pugi::xml_document& xml, const char* attributes) {
  std::vector<std::string> values;
  for (const pugi::xpath_node& found : xml.select_nodes(attributes))
    values.emplace_back(found.attribute().value());
  return values;
}

/// Those settings choose SimGrid's models and make it write files. They become blanks, so that SimGrid's
/// messages keep their line numbers.
std::string without_settings(std::string text, const pugi::xml_document& xml) {
  for (const pugi::xpath_node& config : xml.select_nodes("/platform/config[*]")) {
    const auto start = static_cast<std::size_t>(config.node().select_node("*").node().offset_debug() - 1);
    const std::size_t end = std::min(text.find("</config", start), text.size());
    for (std::size_t at = start; at < end; ++at) text[at] = text[at] == '\n' ? '\n' : ' ';
  }
  return text;
}

/// SimGrid 4.0 crashes on a fat tree that is in no zone.
std::string with_cluster_in_zone(std::string text, const pugi::xml_document& xml) {
  const pugi::xml_node cluster = xml.select_node("/platform[count(cluster | zone | AS) = 1]/cluster").node();
  const pugi::xml_node next = cluster.select_node("following-sibling::*").node();
  const std::size_t end =
      next.empty() ? text.rfind("</platform") : static_cast<std::size_t>(next.offset_debug() - 1);
  if (cluster.empty() || end == std::string::npos) return text;
  return text.insert(end, "</zone>")
      .insert(static_cast<std::size_t>(cluster.offset_debug() - 1),
              R"(<zone id="twinrail root" routing="Full">)");
}

/// SimGrid parses only files, so the text is given to it as one in memory.
void give_to_simgrid(const std::string& text, const std::string& path) {
  const std::string copy = fmt::format("/proc/self/fd/{}", memfd_create("twinrail platform", MFD_CLOEXEC));
  std::ofstream(copy) << text;
  // SimGrid looks there for the files that a platform names.
  sg::Engine::set_config("path", std::filesystem::absolute(path).parent_path().string());
  try {
    sg::Engine::get_instance()->load_platform(copy);
  } catch (const std::exception& error) {
    throw std::runtime_error(boost::replace_all_copy(std::string(error.what()), copy, path));
  }
}

void read_links(const pugi::xml_document& xml, LoadedPlatform& platform) {
  for (const pugi::xpath_node& wifi : xml.select_nodes("//link[@sharing_policy='WIFI']")) {
    const std::string name = wifi.node().attribute("id").value();
    const std::string rates = wifi.node().attribute("bandwidth").value();
    platform.wifi_bandwidths[name] =
        xbt_parse_get_bandwidth(platform.path, 0, rates.substr(0, rates.find_first_of(",;")), name);
  }
  for (const std::string& name :
       values_in(xml, "//link[@latency_file]/@id | //trace_connect[@kind='LATENCY']/@element")) {
    for (const char* direction : {"", "_UP", "_DOWN"})
      platform.links_with_latency_profile.insert(name + direction);
  }
}

std::vector<std::string> notes_on(const pugi::xml_document& xml, const std::string& name) {
  std::vector<std::string> notes;
  if (const auto settings = values_in(xml, "/platform/config/prop/@id"); !settings.empty())
    notes.push_back(
        fmt::format("the <config> of {} was ignored, since twinrail chooses SimGrid's models itself: {}",
                    name, fmt::join(settings, ", ")));
  if (xml.select_node("//*[@speed_file or @availability_file] | //trace_connect[@kind='SPEED']"))
    notes.push_back(
        fmt::format("the speed profiles of {} were ignored; a host computes at its stated speed", name));
  if (xml.select_node("//link[@sharing_policy='WIFI']"))
    notes.push_back(fmt::format("every Wi-Fi station of {} sends at its link's first rate", name));
  return notes;
}

} // namespace

LoadedPlatform load_platform_file(std::size_t rail, const PlatformFile& file, std::uint32_t nodes) {
  // The file's order is wanted. The engine lists hosts by name, and SimGrid 4 announces them in that order
  // too.
  const auto hosts = std::make_shared<std::vector<std::string>>();
  using simgrid::kernel::routing::NetPoint;
  NetPoint::on_creation.connect([hosts](const NetPoint& point) {
    if (point.is_host()) hosts->push_back(point.get_name());
  });

  // SimGrid reports the mistakes, so whatever comes before one is enough here.
  pugi::xml_document xml;
  xml.load_buffer(file.text.data(), file.text.size(), pugi::parse_default, pugi::encoding_utf8);
  LoadedPlatform platform{.path = file.path,
                          .notes = notes_on(xml, std::filesystem::path(file.path).filename().string())};
  try {
    give_to_simgrid(with_cluster_in_zone(without_settings(file.text, xml), xml), file.path);
    read_links(xml, platform);
  } catch (const std::exception& error) {
    throw PlatformError(rail, fmt::format("SimGrid cannot load {}: {}", file.path, error.what()));
  }
  if (hosts->size() < nodes) {
    throw PlatformError(rail, fmt::format("{} has {} hosts and the scenario needs {}; lower ranks or raise "
                                          "ranks_per_node",
                                          file.path, hosts->size(), nodes));
  }
  for (std::uint32_t node = 0; node < nodes; ++node)
    platform.hosts.push_back(sg::Host::by_name((*hosts)[node]));
  return platform;
}

} // namespace twinrail::models
