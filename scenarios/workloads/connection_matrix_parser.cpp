#include <fmt/format.h>

#include <cmath>
#include <set>
#include <utility>

#include "scenarios/text/suggest.hpp"
#include "scenarios/text/text_file.hpp"
#include "scenarios/workloads/connection_matrix.hpp"

namespace twinrail::scenarios {
namespace {

using Connection = ConnectionMatrix::Connection;

constexpr std::int64_t most_connections = 1 << 26;

class MatrixParser {
public:
  explicit MatrixParser(const NamedText& file) : lines_(file.text, file.name) {}

  void parse() {
    while (lines_.next_with_words()) {
      const std::string_view first = lines_.words().front();
      if (first.find("->") != std::string_view::npos) {
        read_connection();
      } else if (first == "trigger") {
        read_trigger();
      } else if (first == "failure") {
        lines_.fail(
            R"(a failure names one of htsim's own links; remove it, and add a "link_down" under "faults")");
      } else {
        read_count(first);
      }
    }
    require_counts();
  }

  core::Rank nodes = 0;
  std::vector<Connection> connections;
  std::vector<ConnectionMatrix::Trigger> triggers;
  std::set<std::string_view> ignored;

private:
  /// A number in the header, and its line.
  struct Count {
    std::int64_t value = 0;
    std::uint32_t line = 0;
  };
  struct TriggerUse {
    std::uint32_t position;
    std::uint32_t first_line;
    bool is_declared = false;
  };

  std::string_view value_after(std::size_t word) const {
    if (word + 1 == lines_.words().size())
      lines_.fail(fmt::format("{} has no value; add one", in_quotes(lines_.words()[word])));
    return lines_.words()[word + 1];
  }

  void read_count(std::string_view key) {
    const std::vector<std::string_view> keys{"Nodes", "Connections", "Triggers", "Failures"};
    if (std::ranges::count(keys, key) == 0)
      lines_.fail(fmt::format(
          R"(expected a connection such as "0->1 start 0 size 1000", a trigger or a count, not {}; {})",
          in_quotes(key), suggest(key, keys)));
    if (lines_.words().size() > 2) lines_.fail("expected one number; remove the rest");
    const bool is_nodes = key == "Nodes";
    const Count count{
        lines_.whole(value_after(0), "a count", is_nodes ? 1 : 0, is_nodes ? most_ranks : most_connections),
        lines_.number()};
    if (!counts_.emplace(key, count).second) lines_.fail(fmt::format("{} is stated twice; keep one", key));
    if (is_nodes) nodes = static_cast<core::Rank>(count.value);
  }

  TriggerUse& trigger_called(std::string_view word) {
    const TriggerUse first_use{static_cast<std::uint32_t>(triggers.size()), lines_.number()};
    const auto [entry, is_new] =
        trigger_uses_.try_emplace(lines_.whole(word, "a trigger's id", 1, UINT32_MAX), first_use);
    if (is_new) triggers.emplace_back();
    return entry->second;
  }

  void read_connection() {
    if (nodes == 0) lines_.fail(R"(a line such as "Nodes 16" must come first; add one)");
    const auto& words = lines_.words();
    const std::size_t arrow = words[0].find("->");
    const auto node_in = [this](std::string_view word) {
      return static_cast<core::Rank>(lines_.whole(word, "a node", 0, nodes - 1));
    };
    Connection connection{node_in(words[0].substr(0, arrow)), node_in(words[0].substr(arrow + 2)), 0,
                          lines_.number()};
    std::set<std::string_view> stated;
    for (std::size_t word = 1; word < words.size(); word += words[word] == "addon" ? 1 : 2) {
      if (!stated.insert(words[word]).second)
        lines_.fail(fmt::format("{} is stated twice; keep one", in_quotes(words[word])));
      read_attribute(word, connection);
    }
    if (stated.contains("start") == stated.contains("trigger"))
      lines_.fail(R"(a connection needs exactly one of "start" and "trigger")");
    if (connection.size == 0) lines_.fail(R"(without a "size" above 0 a connection never ends; give it one)");
    if (std::ssize(connections) == most_connections)
      lines_.fail(fmt::format("there can be at most {} connections", most_connections));
    connections.push_back(connection);
  }

  void read_attribute(std::size_t word, Connection& connection) {
    const std::string_view key = lines_.words()[word];
    if (key == "start") {
      connection.start =
          core::Time(std::llround(lines_.real(value_after(word), "a time in picoseconds", 0, 1e18)));
    } else if (key == "size") {
      connection.size =
          static_cast<std::uint64_t>(lines_.whole(value_after(word), "a size", 0, largest_message));
    } else if (key == "trigger") {
      connection.trigger = trigger_called(value_after(word)).position;
    } else if (key == "send_done_trigger") {
      connection.on_sent = trigger_called(value_after(word)).position;
    } else if (key == "recv_done_trigger") {
      connection.on_received = trigger_called(value_after(word)).position;
    } else if (key == "id") {
      lines_.whole(value_after(word), "an id", 0, INT64_MAX / 2);
    } else if (key == "prio" || key == "addon") {
      ignored.insert(key == "prio" ? "prio" : "addon");
    } else {
      lines_.fail(fmt::format(
          "a connection has no {}; {}", in_quotes(key),
          suggest(key, std::array<std::string_view, 7>{"id", "start", "size", "trigger", "send_done_trigger",
                                                       "recv_done_trigger", "prio"})));
    }
  }

  void read_trigger() {
    const auto& words = lines_.words();
    TriggerUse* use = nullptr;
    std::string_view type;
    std::optional<std::int64_t> count;
    for (std::size_t word = 1; word < words.size(); ++word) {
      if (words[word] == "id") {
        use = &trigger_called(value_after(word++));
      } else if (words[word] == "count") {
        count = lines_.whole(value_after(word++), "a count", 1, most_connections);
      } else if (type.empty() &&
                 (words[word] == "oneshot" || words[word] == "multishot" || words[word] == "barrier")) {
        type = words[word];
      } else {
        lines_.fail(fmt::format("a trigger has no {}; remove it", in_quotes(words[word])));
      }
    }
    if (use == nullptr || type.empty() || count.has_value() != (type == "barrier"))
      lines_.fail(R"(expected "trigger id 1" and then "oneshot", "multishot" or "barrier count 2")");
    if (std::exchange(use->is_declared, true)) lines_.fail("this trigger is declared twice; keep one");
    triggers[use->position] = {static_cast<std::uint32_t>(count.value_or(1)), type == "multishot"};
  }

  /// A count that is wrong is the sign of a file that was cut short.
  void require_counts() {
    if (nodes == 0) lines_.fail_at(1, R"(a line such as "Nodes 16" must come first; add one)");
    for (const auto& [id, use] : trigger_uses_) {
      if (!use.is_declared)
        lines_.fail_at(
            use.first_line,
            fmt::format(R"(trigger {} is never declared; add a line such as "trigger id {} oneshot")", id,
                        id));
    }
    for (const auto& [key, found] :
         {std::pair("Connections", connections.size()), std::pair("Triggers", triggers.size())}) {
      const auto stated = counts_.find(key);
      if (stated != counts_.end() && std::cmp_not_equal(stated->second.value, found))
        lines_.fail_at(
            stated->second.line,
            fmt::format("it says {} {}, and the file has {}; correct the count, or restore the missing lines",
                        key, stated->second.value, found));
    }
  }

  Lines lines_;
  std::map<std::string_view, Count> counts_;
  std::map<std::int64_t, TriggerUse> trigger_uses_; ///< By id.
};

} // namespace

std::shared_ptr<const Schedule> parse_connection_matrix(NamedText file) {
  MatrixParser parser(file);
  parser.parse();
  auto matrix = std::make_shared<ConnectionMatrix>(std::move(file), parser.nodes,
                                                   std::move(parser.connections), parser.triggers);
  if (!parser.ignored.empty())
    matrix->notes.push_back(fmt::format("the workload's file states {}, which had no effect",
                                        fmt::join(parser.ignored, " and ")));
  return matrix;
}

} // namespace twinrail::scenarios
