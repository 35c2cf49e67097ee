#include <fmt/core.h>
#include <pugixml.hpp>
#include <unistd.h>

#include <sstream>

#include "backends/posix/child_process.hpp"
#include "scenarios/format/tables.hpp"
#include "scenarios/text/text_file.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::models {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Seat, socket, cache)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Machine, seats, cores)
} // namespace twinrail::models

namespace twinrail::scenarios {
namespace {

using models::NodeLayout;
using models::Seat;

Codec<models::Binding> binding() { return choice<models::Binding>({"core", "hwthread", "socket"}); }

Table<NodeLayout> layout_table() {
  const auto seat =
      Table<Seat>()
          .add("socket", &Seat::socket, count(0, most_ranks), "Any number that those on one socket share")
          .add("cache", &Seat::cache, count(0, most_ranks),
               "Any number that those who share a cache within the socket have")
          .codec();
  const auto reach =
      Table<NodeLayout::Reach>()
          .add("latency", &NodeLayout::Reach::latency, optional(duration()), "Between two such ranks")
          .add("bandwidth", &NodeLayout::Reach::bandwidth, optional(rate()), "Between two such ranks")
          .codec();
  return Table<NodeLayout>()
      .add("hwloc", handled_elsewhere<NodeLayout>(file_path().schema),
           "From `lstopo node.xml`; its cores are the default ranks_per_node")
      .add("bind", handled_elsewhere<NodeLayout>(binding().schema),
           "Ranks fill cores (the default) or hardware threads in order, or take turns at the sockets")
      .add("seats", &NodeLayout::seats, list_of(seat), "Where each rank of a node runs, in place of a file")
      .add("same_cache", &NodeLayout::same_cache, reach,
           "By default half the shm rail's latency and 1.5 times its bandwidth")
      .add("same_socket", &NodeLayout::same_socket, reach, "By default the shm rail's own")
      .add("same_node", &NodeLayout::same_node, reach,
           "By default twice the shm rail's latency and 2/3 of its bandwidth");
}

/// As hwloc writes it, which is the only way that its own small parser reads.
std::string plain_xml(const std::string& text, const std::string& origin) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed =
      document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!parsed) {
    const auto line =
        1 + std::count(text.begin(), text.begin() + std::min(parsed.offset, std::ssize(text)), '\n');
    throw InputError(
        fmt::format("{}:{}: {}; make it again with `lstopo node.xml`", origin, line, parsed.description()));
  }
  const pugi::xml_node topology = document.child("topology");
  if (!topology)
    throw InputError(fmt::format("{}: this is not hwloc's XML; make it with `lstopo node.xml`", origin));
  if (topology.attribute("version").as_double() >= 3)
    throw InputError(
        fmt::format("{}: this is version 3 of hwloc's XML, and twinrail reads up to 2; make it with "
                    "`lstopo --export-xml-flags v2 node.xml`",
                    origin));
  std::ostringstream plain;
  plain << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n";
  topology.print(plain, "", pugi::format_raw);
  return plain.str();
}

} // namespace

models::Machine parse_hwloc(const std::string& text, const std::string& origin, models::Binding binding) {
  const std::string xml = plain_xml(text, origin);
  backends::ChildProcess reader([&] {
    close(STDERR_FILENO);
    return Json(models::machine_from_hwloc(xml, binding)).dump();
  });
  reader.wait();
  if (reader.succeeded()) {
    if (auto machine = Json::parse(reader.output()).get<models::Machine>(); machine.cores > 0) return machine;
  }
  throw InputError(fmt::format("{}: hwloc cannot load it; `lstopo -i` with this file says why", origin));
}

Codec<Scenario> node_codec() {
  const Codec<NodeLayout> layout = layout_table().codec();
  return {[layout](const Node& node, Scenario& scenario) { layout.read(node, scenario.node); },
          [layout](const Scenario& scenario) {
            return scenario.node.seats.empty() ? Json() : layout.write(scenario.node);
          },
          layout.schema};
}

void read_node_file(const Node& root, Scenario& scenario) {
  if (!root.has("node")) return;
  const Node node = root["node"];
  std::vector<Seat>& seats = scenario.node.seats;
  auto cores = static_cast<std::uint32_t>(seats.size());
  if (node.has("hwloc")) {
    models::Binding order{};
    if (node.has("bind")) binding().read(node["bind"], order);
    const std::string path = existing_file(node["hwloc"]);
    models::Machine machine = parse_hwloc(read_text(path), path, order);
    seats = std::move(machine.seats);
    cores = order == models::Binding::hwthread ? static_cast<std::uint32_t>(seats.size()) : machine.cores;
  } else if (node.has("bind") || seats.empty()) {
    node.fail(R"(needs "hwloc", a file from `lstopo node.xml`; or "seats" without "bind")");
  }

  if (!root.has("ranks_per_node"))
    scenario.ranks_per_node = std::min(scenario.ranks, static_cast<core::Rank>(cores));
  if (std::cmp_greater(std::min(scenario.ranks, scenario.ranks_per_node), seats.size()))
    root["ranks_per_node"].fail(fmt::format("the node has only {} hardware threads; lower it", seats.size()));
}

} // namespace twinrail::scenarios
