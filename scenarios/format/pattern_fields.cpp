#include <fmt/core.h>

#include "scenarios/format/workload_tables.hpp"
#include "scenarios/text/text_file.hpp"

namespace twinrail::scenarios {
namespace {

using enum PatternKind;

// A stream's window would have the receiver of an incast post 64 buffers for each sender.
constexpr std::uint32_t incast_window = 4;
constexpr std::uint32_t farm_window = 10;
constexpr std::uint32_t random_window = 16;
/// Their destinations are all drawn before the run.
constexpr double most_random_messages = 1e10;

Codec<ComputeTimes> compute_codec() {
  const auto read = [time = duration().read](const Node& node, ComputeTimes& times) {
    if (!node.json().is_object()) return time(node, times.otherwise.emplace());
    for (const auto& item : node.json().items()) {
      const std::string& key = item.key();
      if (!item.value().is_null())
        time(node[key], key == "*" ? times.otherwise.emplace() : times.by_rank[rank_in_key(node, key)]);
    }
  };
  const auto write = [time = duration().write](const ComputeTimes& times) {
    if (times.by_rank.empty()) return times.otherwise ? time(*times.otherwise) : Json();
    Json json;
    for (const auto& [rank, own] : times.by_rank) json[std::to_string(rank)] = time(own);
    if (times.otherwise) json["*"] = time(*times.otherwise);
    return json;
  };
  return {
      read,
      write,
      {{"type", {"string", "integer", "object"}}, {"x-values", R"(a time, or {"0": "1ms", "*": "20us"})"}}};
}

Codec<SizeDistribution> stated_sizes_codec() {
  using Point = SizeDistribution::Point;
  const Codec<Point> point =
      Table<Point>()
          .add("size", &Point::size, message_size(), "In rising order", Presence::required)
          .add("probability", &Point::probability, real(0, 1), "That a message is no larger",
               Presence::required)
          .codec();
  return Table<SizeDistribution>()
      .add("points", &SizeDistribution::points, list_of(point), "The cumulative distribution",
           Presence::required)
      .add("interpolate", &SizeDistribution::interpolate, boolean(), "Sizes between the points occur too")
      .codec();
}

/// A file is saved as its points, so that the saved scenario stands alone.
Codec<Pattern> sizes_codec() {
  const Codec<SizeDistribution> stated = stated_sizes_codec();
  const auto read = [stated](const Node& node, Pattern& pattern) {
    if (node.json().is_string()) return;
    SizeDistribution& sizes = pattern.sizes.emplace();
    stated.read(node, sizes);
    if (sizes.points.empty()) node["points"].fail("is empty; add one");
    if (const auto mistake = sizes.find_mistake()) node["points"][mistake->first].fail(mistake->second);
  };
  return {read,
          [stated](const Pattern& pattern) { return pattern.sizes ? stated.write(*pattern.sizes) : Json(); },
          {{"anyOf", {{{"type", "string"}}, stated.schema}}, {"x-values", "a file, or points"}}};
}

Codec<std::uint64_t> size_unit() { return size<std::uint64_t>(1, 1U << 30U); }

const Table<Pattern>& pattern_table() {
  static const Table<Pattern> table =
      Table<Pattern>()
          .add("pattern", &Pattern::kind,
               choice<PatternKind>({"pingpong", "stream", "ring", "pairwise", "incast", "alltoall", "farm",
                                    "allreduce", "bcast", "random", "permutation", "allgather",
                                    "reduce_scatter"}),
               "Who sends to whom", Presence::required)
          .add("size", &Pattern::size, message_size(), "Of each message, or of what allreduce reduces")
          .add("count", &Pattern::count, count<std::uint64_t>(0, most_repeats),
               "Round trips, rounds, messages from each sender, or a farm's tasks in all")
          .add("warmup", &Pattern::warmup, count<std::uint64_t>(0, most_repeats),
               "An untimed count that comes first")
          .add("window", &Pattern::window, count(1, 1U << 20U),
               "Messages posted at a time: by stream, by incast and permutation (4), to each worker of a "
               "farm (10), or "
               "random's receives (16)")
          .add("bidirectional", &Pattern::bidirectional, boolean(), "stream: both ranks send")
          .add("algorithm", &Pattern::algorithm,
               choice<AllreduceAlgorithm>({"recursive_doubling", "ring", "hierarchical"}), "Of allreduce")
          .add("compute", &Pattern::compute, compute_codec(),
               "Before each round or window, or for each task of a farm")
          .add("load", &Pattern::load, real(1e-6, 10),
               "random: the share of the link rate that each rank offers")
          .add("link_rate", &Pattern::link_rate, optional(rate()),
               "random: by default the sum of the rails' bandwidths")
          .add("sizes", sizes_codec(),
               "random: a distribution in place of one size, as HPCC, HKUST or Homa write it")
          .add("size_unit", handled_elsewhere<Pattern>(size_unit().schema),
               "What a file of sizes counts in; Homa's need it");
  return table;
}

/// The keys that mean nothing to this kind of pattern.
std::vector<const char*> foreign_keys(PatternKind kind) {
  std::vector<const char*> keys;
  if (kind != allreduce) keys.push_back("algorithm");
  if (kind == PatternKind::random) {
    keys.push_back("compute");
  } else {
    keys.insert(keys.end(), {"load", "link_rate", "sizes", "size_unit"});
  }
  return keys;
}

bool has_window(PatternKind kind) {
  return kind == stream || kind == incast || kind == permutation || kind == farm ||
         kind == PatternKind::random;
}

void read_sizes_file(const Node& node, Pattern& pattern) {
  std::optional<std::uint64_t> unit;
  if (node.has("size_unit")) size_unit().read(node["size_unit"], unit.emplace());
  if (!node["sizes"].json().is_string()) {
    if (unit) node["size_unit"].fail("applies only to a file of sizes; remove it");
    return;
  }
  const std::string path = existing_file(node["sizes"]);
  pattern.sizes = parse_size_distribution(read_text(path), path, unit);
}

void read_pattern(const Node& node, Pattern& pattern) {
  pattern_table().read(node, pattern);
  const PatternKind kind = pattern.kind;
  if (!node.has("window"))
    pattern.window = kind == incast || kind == permutation ? incast_window
                     : kind == farm                        ? farm_window
                     : kind == PatternKind::random         ? random_window
                                                           : pattern.window;

  if (pattern.bidirectional && kind != stream)
    node["bidirectional"].fail("applies only to stream; remove it");
  for (const char* key : foreign_keys(kind)) {
    if (node.has(key))
      node[key].fail(fmt::format("{} does not take it; remove it", node["pattern"].quoted()));
  }
  if (node.has("size") && node.has("sizes"))
    node["size"].fail(R"("sizes" replaces it; remove one of the two)");
  read_sizes_file(node, pattern);
}

Json write_pattern(const Pattern& pattern) {
  const PatternKind kind = pattern.kind;
  Json json = pattern_table().write(pattern);
  for (const char* key : foreign_keys(kind)) json.erase(key);
  if (!has_window(kind)) json.erase("window");
  if (kind != stream) json.erase("bidirectional");
  if (pattern.sizes) json.erase("size");
  return json;
}

} // namespace

Codec<Pattern> pattern_codec() { return {read_pattern, write_pattern, pattern_table().schema()}; }

void check_pattern(const Node& node, const Pattern& pattern, core::Rank ranks, Scenario& scenario) {
  if (node.has("window") && !has_window(pattern.kind))
    scenario.notes.push_back(fmt::format("window has no effect on {}", node["pattern"].quoted()));
  if (ranks < 2 && pattern.kind != ring) node["pattern"].fail(R"(needs at least 2 ranks; raise "ranks")");
  for (const auto& [rank, time] : pattern.compute.by_rank)
    require_rank(node["compute"][std::to_string(rank)], rank, ranks);
  if (pattern.kind != PatternKind::random) return;

  if (!pattern.sizes && pattern.size == 0) node["size"].fail("empty messages make no load; raise it");
  if (static_cast<double>(pattern.count + pattern.warmup) * ranks > most_random_messages)
    node["count"].fail(fmt::format("random traffic has at most {:g} messages over all ranks; lower it",
                                   most_random_messages));
  if (!pattern.link_rate && std::ranges::any_of(scenario.rails, &RailSpec::has_platform))
    node.fail(R"(a platform has no one rate for "load" to be a share of; add "link_rate")");
}

} // namespace twinrail::scenarios
