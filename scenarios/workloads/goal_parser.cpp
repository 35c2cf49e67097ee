#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "scenarios/text/quantity.hpp"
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

  std::string_view take(std::size_t most = std::string_view::npos) {
    const std::string_view token = peek().substr(0, most);
    rest_.remove_prefix(token.size());
    return token;
  }

  bool take_if(std::string_view wanted) { return peek() == wanted && !take().empty(); }

  // Within an operation LogGOPSim needs no blank between a keyword and a number, as in "8b" or "tag3".
  bool take_keyword(std::string_view wanted) {
    return peek().starts_with(wanted) && !take(wanted.size()).empty();
  }
  std::string_view take_number() {
    const std::string_view token = peek();
    return take(token.find_first_of("-0123456789") == 0 ? token.find_first_of("bcnt") : token.size());
  }

  void require(std::string_view wanted) {
    if (take_keyword(wanted)) return;
    lines.fail(fmt::format("expected \"{}\", not {}", wanted,
                           peek().empty() ? "the end of the line" : in_quotes(peek())));
  }

  std::int64_t take_whole(std::string_view what, std::int64_t least, std::int64_t most) {
    return lines.whole(take_number(), what, least, most);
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

/// What is read but not honoured, and the first line that has it.
using Remarks = std::map<std::string_view, std::uint32_t>;

/// Reads one rank's block.
class BlockParser {
public:
  BlockParser(Tokens& tokens, Rank ranks, Remarks& remarks)
      : tokens_(tokens), lines_(tokens.lines), ranks_(ranks), remarks_(remarks) {}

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
      if (!labels_.try_emplace(word, static_cast<std::uint32_t>(graph_.tasks.size())).second)
        remark("a label is used again; as in LogGOPSim, dependencies refer to its first use");
      word = tokens_.take(tokens_.peek().find_first_of("0123456789", 1));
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
      task.peer = read_peer(verb == "recv");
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
    const std::int64_t bytes = tokens_.take_whole("a size such as 8b", 0, largest_message);
    tokens_.require("b");
    return static_cast<std::uint64_t>(bytes);
  }

  Rank read_peer(bool may_be_any) {
    const std::string_view word = tokens_.take_number();
    // That is -1 without a sign.
    if (may_be_any && (whole_number_in(word) == UINT32_MAX || whole_number_in(word) == UINT64_MAX))
      return core::any_source;
    return static_cast<Rank>(lines_.whole(word, "a rank", may_be_any ? core::any_source : 0, ranks_ - 1));
  }

  /// Schedgen writes 64 bits without a sign, with the communicator in the upper half. LogGOPSim keeps the
  /// lower half.
  std::uint32_t read_tag(bool may_be_any) {
    const std::string_view word = tokens_.take_number();
    const std::optional<std::uint64_t> written = whole_number_in(word);
    const auto tag = written ? static_cast<std::uint32_t>(*written)
                             : static_cast<std::uint32_t>(lines_.whole(word, "a tag", -1, UINT32_MAX));
    if (tag == GoalGraph::any_tag && !may_be_any)
      lines_.fail(fmt::format("{} is the wildcard tag, which only a receive can have; give the send a tag",
                              in_quotes(word)));
    if (written > UINT32_MAX && tag != GoalGraph::any_tag) remark("a tag is cut to 32 bits, as in LogGOPSim");
    return tag;
  }

  void read_options(Task& task) {
    const bool is_message = task.verb != Verb::compute;
    for (;;) {
      if (is_message && tokens_.take_keyword("tag")) {
        task.tag = read_tag(!is_send(task.verb));
      } else if (tokens_.take_keyword("cpu")) {
        task.cpu = static_cast<std::uint16_t>(tokens_.take_whole("a cpu", 0, UINT16_MAX));
        if (is_message && task.cpu != 0) remark("a message's cpu is ignored, since cpu 0 runs the protocol");
      } else if (is_message && tokens_.take_keyword("nic")) {
        if (tokens_.take_whole("a nic", 0, UINT16_MAX) != 0)
          remark("nic is ignored, since the scheduler chooses the rail");
      } else {
        return;
      }
    }
  }

  void remark(std::string_view what) { remarks_.try_emplace(what, lines_.number()); }

  std::uint32_t task_labelled(std::string_view label, std::uint32_t line) const {
    const auto found = labels_.find(label);
    if (found == labels_.end())
      lines_.fail_at(line, fmt::format("no operation of this rank has the label {}", in_quotes(label)));
    return found->second;
  }

  Tokens& tokens_;
  const Lines& lines_;
  Rank ranks_;
  Remarks& remarks_;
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
  Remarks remarks;
  while (tokens.find_more()) {
    tokens.require("rank");
    const auto rank = static_cast<std::size_t>(tokens.take_whole("a rank", 0, ranks - 1));
    if (const std::uint32_t earlier = std::exchange(first_lines[rank], tokens.lines.number()))
      tokens.lines.fail(fmt::format("rank {} begins on line {} too; join the two", rank, earlier));
    graphs[rank] = BlockParser(tokens, ranks, remarks).read();
  }
  if (tokens.open_comment != 0) tokens.lines.fail_at(tokens.open_comment, "this comment has no end; add */");
  auto schedule = std::make_shared<GoalSchedule>(std::move(file), std::move(graphs));
  if (const auto missing = std::ranges::find(first_lines, 0); missing != first_lines.end())
    schedule->notes.push_back(
        fmt::format("the workload's file has no block for rank {}; see that it is not cut short",
                    missing - first_lines.begin()));
  for (const auto& [remark, line] : remarks)
    schedule->notes.push_back(fmt::format("on line {} of the workload's file, {}", line, remark));
  return schedule;
}

} // namespace twinrail::scenarios
