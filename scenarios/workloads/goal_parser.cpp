#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "scenarios/text/text_file.hpp"
#include "scenarios/workloads/goal.hpp"

namespace twinrail::scenarios {
namespace {

using core::Rank;
using Task = GoalGraph::Task;

constexpr std::int64_t longest_calc = std::chrono::nanoseconds(std::chrono::hours(240)).count();

/// Words and the marks { } and :, without comments.
class Tokens {
public:
  explicit Tokens(const NamedText& file) : lines(file.text, file.name) {}

  /// Moves on to a line that has a token left. False at the end.
  bool find_more() {
    while (peek().empty()) {
      if (!lines.next()) return false;
      rest_ = lines.line();
    }
    return true;
  }

  /// Empty at the end of the line.
  std::string_view peek() {
    skip_blanks_and_comments();
    std::size_t length = 0;
    while (length < rest_.size() && !ends_word(rest_.substr(length))) ++length;
    return rest_.substr(0, std::max<std::size_t>(length, 1));
  }

  std::string_view take() {
    const std::string_view token = peek();
    rest_.remove_prefix(token.size());
    return token;
  }

  bool take_if(std::string_view wanted) { return peek() == wanted && !take().empty(); }

  void require(std::string_view wanted) {
    if (take_if(wanted)) return;
    lines.fail(fmt::format("expected \"{}\", not {}", wanted,
                           peek().empty() ? "the end of the line" : in_quotes(peek())));
  }

  std::int64_t take_whole(std::string_view what, std::int64_t least, std::int64_t most) {
    return lines.whole(take(), what, least, most);
  }

  Lines lines;
  std::uint32_t open_comment = 0; ///< The line on which it began.

private:
  static bool ends_word(std::string_view rest) {
    return rest[0] == '{' || rest[0] == '}' || rest[0] == ':' || rest[0] == '/' || leading_blank(rest) > 0;
  }

  void skip_blanks_and_comments() {
    while (!rest_.empty()) {
      if (open_comment != 0) {
        const std::size_t end = rest_.find("*/");
        rest_.remove_prefix(end != std::string_view::npos ? end + 2 : rest_.size());
        if (end != std::string_view::npos) open_comment = 0;
      } else if (const std::size_t blank = leading_blank(rest_)) {
        rest_.remove_prefix(blank);
      } else if (rest_.starts_with("/*")) {
        rest_.remove_prefix(2);
        open_comment = lines.number();
      } else {
        if (rest_.starts_with("//")) rest_ = {};
        return;
      }
    }
  }

  std::string_view rest_;
};

/// Reads one rank's block.
class BlockParser {
public:
  BlockParser(Tokens& tokens, Rank ranks) : tokens_(tokens), lines_(tokens.lines), ranks_(ranks) {}

  GoalGraph read() {
    const std::uint32_t first_line = lines_.number();
    tokens_.find_more();
    tokens_.require("{");
    for (;;) {
      if (!tokens_.find_more())
        lines_.fail_at(first_line, "this rank has no closing }; the file may be cut short");
      if (tokens_.take_if("}")) break;
      read_statement();
      if (const std::string_view extra = tokens_.peek(); !extra.empty() && extra != "}")
        lines_.fail(fmt::format("expected the end of the line, not {}", in_quotes(extra)));
    }
    graph_.edges.reserve(dependencies_.size());
    for (const Dependency& dependency : dependencies_) {
      graph_.edges.push_back({task_labelled(dependency.earlier, dependency.line),
                              task_labelled(dependency.later, dependency.line), dependency.follows_start});
    }
    graph_.tasks.shrink_to_fit();
    return std::move(graph_);
  }

private:
  struct Dependency {
    std::string_view later;
    std::string_view earlier;
    std::uint32_t line;
    bool follows_start;
  };

  void read_statement() {
    std::string_view word = tokens_.take();
    if (const bool follows_start = tokens_.take_if("irequires");
        follows_start || tokens_.take_if("requires")) {
      dependencies_.push_back({word, tokens_.take(), lines_.number(), follows_start});
      return;
    }
    if (tokens_.take_if(":")) {
      const auto [known, is_new] = labels_.try_emplace(word, static_cast<std::uint32_t>(graph_.tasks.size()));
      if (!is_new) {
        lines_.fail(fmt::format("line {} has the label {} too; rename one", graph_.tasks[known->second].line,
                                in_quotes(word)));
      }
      word = tokens_.take();
    }
    graph_.tasks.push_back(read_task(word));
  }

  Task read_task(std::string_view verb) {
    Task task{.line = lines_.number()};
    if (verb == "calc") {
      task.verb = Verb::compute;
      task.amount = static_cast<std::uint64_t>(tokens_.take_whole("a time in nanoseconds", 0, longest_calc));
    } else if (verb == "send" || verb == "recv") {
      task.verb = verb == "send" ? Verb::isend : Verb::irecv;
      task.amount = read_size();
      tokens_.require(verb == "send" ? "to" : "from");
      task.peer =
          static_cast<Rank>(tokens_.take_whole("a rank", verb == "send" ? 0 : core::any_source, ranks_ - 1));
    } else if (verb == "put" || verb == "append" || verb == "tput") {
      lines_.fail(
          fmt::format("{} belongs to LogGOPSim2's format, which is not supported; use send and recv", verb));
    } else {
      lines_.fail(fmt::format("expected send, recv, calc or a dependency, not {}{}", in_quotes(verb),
                              verb == "rank" ? "; close the rank before with }" : ""));
    }
    read_options(task);
    return task;
  }

  std::uint64_t read_size() {
    std::string_view size = tokens_.take();
    const bool has_unit = size.ends_with('b');
    size.remove_suffix(has_unit ? 1 : 0);
    const std::int64_t bytes = lines_.whole(size, "a size such as 8b", 0, largest_message);
    if (!has_unit) tokens_.require("b");
    return static_cast<std::uint64_t>(bytes);
  }

  void read_options(Task& task) {
    const bool is_message = task.verb != Verb::compute;
    for (;;) {
      if (is_message && tokens_.take_if("tag")) {
        task.tag = static_cast<core::Tag>(
            tokens_.take_whole("a tag", is_send(task.verb) ? 0 : core::any_tag, INT32_MAX));
      } else if (tokens_.take_if("cpu")) {
        task.cpu = static_cast<std::uint8_t>(tokens_.take_whole("a cpu", 0, UINT8_MAX));
      } else if (is_message && tokens_.take_if("nic")) {
        // Which rail a message takes is the scheduler's to choose.
        tokens_.take_whole("a nic", 0, UINT8_MAX);
      } else {
        return;
      }
    }
  }

  std::uint32_t task_labelled(std::string_view label, std::uint32_t line) const {
    const auto found = labels_.find(label);
    if (found == labels_.end())
      lines_.fail_at(line, fmt::format("no operation of this rank has the label {}", in_quotes(label)));
    return found->second;
  }

  Tokens& tokens_;
  const Lines& lines_;
  Rank ranks_;
  GoalGraph graph_;
  std::unordered_map<std::string_view, std::uint32_t> labels_;
  std::vector<Dependency> dependencies_;
};

} // namespace

std::shared_ptr<const Schedule> parse_goal(NamedText file) {
  Tokens tokens(file);
  tokens.find_more();
  tokens.require("num_ranks");
  const auto ranks = static_cast<Rank>(tokens.take_whole("the number of ranks", 1, most_ranks));

  std::vector<GoalGraph> graphs(static_cast<std::size_t>(ranks));
  std::vector<std::uint32_t> first_lines(graphs.size());
  while (tokens.find_more()) {
    tokens.require("rank");
    const auto rank = static_cast<std::size_t>(tokens.take_whole("a rank", 0, ranks - 1));
    if (const std::uint32_t earlier = std::exchange(first_lines[rank], tokens.lines.number()))
      tokens.lines.fail(fmt::format("rank {} begins on line {} too; join the two", rank, earlier));
    graphs[rank] = BlockParser(tokens, ranks).read();
  }
  if (tokens.open_comment != 0) tokens.lines.fail_at(tokens.open_comment, "this comment has no end; add */");
  auto schedule = std::make_shared<GoalSchedule>(std::move(file), std::move(graphs));
  if (const auto missing = std::ranges::find(first_lines, 0); missing != first_lines.end())
    schedule->notes.push_back(
        fmt::format("the workload's file has no block for rank {}; see that it is not cut short",
                    missing - first_lines.begin()));
  return schedule;
}

} // namespace twinrail::scenarios
