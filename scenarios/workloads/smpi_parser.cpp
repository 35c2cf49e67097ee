#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "scenarios/text/suggest.hpp"
#include "scenarios/text/text_file.hpp"
#include "scenarios/workloads/smpi.hpp"

namespace twinrail::scenarios {
namespace {

using core::Rank;
using Kind = SmpiAction::Kind;

/// A letter for each argument, of which those after `|` may be left out from the end:
///
///     d, f  destination, source      g  tag      o  root      w  flops      z  seconds      x  not needed
///     s, r  count sent, received     S, R  one for each rank
///     t, u  their types
struct Form {
  std::string_view name;
  Kind kind;
  std::string_view arguments;
  core::SendMode mode{};
};

constexpr auto forms = std::to_array<Form>({
    {"send", Kind::send, "dgs|t"},
    {"Ssend", Kind::send, "dgs|t", core::SendMode::synchronous},
    {"bsend", Kind::send, "dgs|t", core::SendMode::buffered},
    {"isend", Kind::isend, "dgs|t"},
    {"ISsend", Kind::isend, "dgs|t", core::SendMode::synchronous},
    {"ibsend", Kind::isend, "dgs|t", core::SendMode::buffered},
    {"recv", Kind::recv, "fgr|u"},
    {"irecv", Kind::irecv, "fgr|u"},
    {"compute", Kind::compute, "w"},
    {"sleep", Kind::sleep, "z"},
    {"sendRecv", Kind::send_and_receive, "sdrf|tu"},
    {"barrier", Kind::barrier, ""},
    {"bcast", Kind::bcast, "s|ot"},
    {"reduce", Kind::reduce, "sw|ot"},
    {"allreduce", Kind::allreduce, "sw|t"},
    {"scan", Kind::scan, "sw|t"},
    {"exscan", Kind::scan, "sw|t"},
    {"gather", Kind::gather, "sr|otu"},
    {"gatherv", Kind::gather, "sR|otu"},
    {"scatter", Kind::scatter, "sr|otu"},
    {"scatterv", Kind::scatter, "Sr|otu"},
    {"allgather", Kind::allgather, "sr|tu"},
    {"allgatherv", Kind::allgather, "sR|tu"},
    {"alltoall", Kind::exchange, "sr|tu"},
    {"alltoallv", Kind::exchange, "xSxR|tu"},
    {"reducescatter", Kind::exchange, "Sw|t"},
});

/// SMPI's replay does nothing for these either: every collective is over all ranks.
constexpr auto without_effect =
    std::to_array<std::string_view>({"finalize", "location", "comm_size", "comm_split", "comm_dup"});

/// SMPI writes these, but not all that it would take to run them.
constexpr auto not_replayable =
    std::to_array<std::string_view>({"Startall", "IO", "Put", "Get", "Accumulate", "Get_accumulate",
                                     "Compare_and_swap", "Rput", "Rget", "Raccumulate", "Rget_accumulate"});

constexpr std::string_view test_has_no_effect =
    "a test has no effect, since the trace does not say whether it succeeded";
constexpr std::string_view run_the_program = "run the program itself, as `twinrail run SCENARIO -- PROGRAM`";

/// By the number that SMPI gives each of MPI's types, from MPI_DOUBLE to MPI_COUNT.
constexpr std::array<std::uint8_t, 60> type_sizes{
    8, 4,  1,  2, 8, 4, 1,  8,  1, 1, 2, 4,  8, 8,  16, 4, 1, 1, 2, 4,  8,  1, 2, 4,  8,  8, 16, 32, 8, 8,
    8, 16, 16, 8, 8, 8, 16, 16, 4, 4, 8, 16, 8, 16, 16, 4, 2, 4, 8, 16, 32, 1, 8, 16, 32, 0, 0,  1,  8, 8};

/// What has to be known of the whole trace before a line can be read.
struct Overview {
  Rank ranks = 0;
  /// Some gather has all its arguments, as SMPI writes it for a root.
  bool has_whole_gather = false;
};

Overview look_over(const std::vector<NamedText>& files) {
  Overview overview;
  for (const NamedText& file : files) {
    Lines lines(file.text, file.name);
    while (lines.next_with_words()) {
      const std::vector<std::string_view>& words = lines.words();
      overview.ranks =
          std::max(overview.ranks, static_cast<Rank>(lines.whole(words[0], "a rank", 0, most_ranks - 1) + 1));
      overview.has_whole_gather = overview.has_whole_gather || (words.size() == 7 && words[1] == "gather");
    }
    if (overview.ranks == 0)
      lines.fail("it is empty; each line of a trace is a rank, an action and its arguments");
  }
  return overview;
}

bool is_nonblocking_collective(std::string_view name) {
  return name.starts_with('i') && std::ranges::count(forms, name.substr(1), &Form::name) > 0;
}

class Parser {
public:
  explicit Parser(const Overview& overview)
      : ranks_(overview.ranks), has_whole_gather_(overview.has_whole_gather),
        states_(static_cast<std::size_t>(ranks_)) {
    contents.actions.resize(states_.size());
  }

  void read(const NamedText& file) {
    contents.file_names.push_back(file.name);
    Lines lines(file.text, file.name);
    lines_ = &lines;
    while (lines.next_with_words()) read_line();
  }

  SmpiTrace::Contents contents;
  std::vector<std::string> notes;

private:
  using TypeSize = std::optional<std::uint8_t>; ///< Nothing for a derived type.

  struct RankState {
    std::uint32_t file = 0; ///< From 1.
    std::uint8_t default_type_size = 1;
    /// The positions of requests not yet waited for, oldest first, by sender, receiver and tag.
    std::multimap<std::array<std::int32_t, 3>, std::int32_t> requests;
    std::int64_t open = 0;              ///< Fewer than those, after a wait that does not say which it took.
    std::int64_t open_to_nobody = 0;    ///< Sends to MPI_PROC_NULL, which a waitall counts too.
    std::set<std::int32_t> tested;      ///< The positions of those that a test may have ended.
    std::int64_t open_at_last_test = 0; ///< Of a test that does not say which requests it looked at.
    bool has_waited_for_some = false;
  };

  RankState& state() { return states_[static_cast<std::size_t>(rank_)]; }
  std::vector<SmpiAction>& actions() { return contents.actions[static_cast<std::size_t>(rank_)]; }

  void read_line() {
    const std::span words(lines_->words());
    rank_ = static_cast<Rank>(lines_->whole(words[0], "a rank", 0, ranks_ - 1));
    if (words.size() < 2) lines_->fail("expected an action after the rank");
    const auto file = static_cast<std::uint32_t>(contents.file_names.size());
    if (const std::uint32_t earlier = std::exchange(state().file, file); earlier != 0 && earlier != file)
      lines_->fail(
          fmt::format("rank {} is in {} too; list each trace once", rank_, contents.file_names[earlier - 1]));

    const std::string_view name = words[1];
    arguments_ = words.subspan(2);
    action_ = {.file = file - 1, .line = lines_->number()};
    if (const auto* form = std::ranges::find(forms, name, &Form::name); form != forms.end()) {
      read_action(*form);
    } else if (name == "wait" || name == "test") {
      read_wait(name);
    } else if (name == "waitall") {
      read_waitall();
    } else if (name == "waitAny") {
      add_waitsome(1);
    } else if (name == "testany" || name == "testall" || name == "testsome") {
      state().open_at_last_test = state().open;
      remark(notes, test_has_no_effect);
    } else if (name == "Start") {
      read_start();
    } else if (is_nonblocking_collective(name) || name.starts_with("Win_") ||
               std::ranges::count(not_replayable, name) > 0) {
      lines_->fail(
          fmt::format("SMPI writes {}, but not enough to replay it; {}", in_quotes(name), run_the_program));
    } else if (name == "init") {
      state().default_type_size = arguments_.empty() ? 1 : sizeof(double);
    } else if (std::ranges::count(without_effect, name) == 0) {
      std::vector<std::string_view> known{"init", "finalize", "wait", "waitall", "waitAny", "test"};
      std::ranges::transform(forms, std::back_inserter(known), &Form::name);
      lines_->fail(
          fmt::format("{} is no action that SMPI replays; {}", in_quotes(name), suggest(name, known)));
    }
  }

  std::size_t words_for(std::string_view letters) const {
    std::size_t words = 0;
    for (const char letter : letters)
      words += letter == 'S' || letter == 'R' ? states_.size() : letter != '|' ? 1 : 0;
    return words;
  }

  /// SMPI leaves out a receive count of zero.
  bool lacks_receive_count(const Form& form) const {
    if (!form.arguments.starts_with("sr|") || arguments_.size() + 1 != words_for(form.arguments))
      return false;
    const bool sends_nothing = arguments_[0] == "0";
    if (form.kind != Kind::gather && form.kind != Kind::scatter) return sends_nothing;
    const bool names_a_root = lines_->real(arguments_[1], "a count", 0, HUGE_VAL) < ranks_;
    return names_a_root && (sends_nothing || (form.kind == Kind::gather && has_whole_gather_));
  }

  void read_action(const Form& form) {
    const std::size_t least = words_for(form.arguments.substr(0, form.arguments.find('|')));
    const std::size_t most = words_for(form.arguments);
    // Displacements, which do not change the messages.
    if (form.name == "allgatherv" && arguments_.size() >= least + states_.size() && arguments_.size() != most)
      arguments_ = arguments_.first(arguments_.size() - states_.size());
    if (arguments_.size() < least || arguments_.size() > most) {
      lines_->fail(fmt::format("with {} ranks {} takes {}{} arguments, not {}; {}", ranks_, form.name, least,
                               most > least ? fmt::format(" to {}", most) : "", arguments_.size(),
                               form.name == "reducescatter"
                                   ? "SMPI leaves out the sizes of an MPI_Reduce_scatter_block"
                               : form.name.ends_with('v') && form.kind > Kind::send_and_receive
                                   ? fmt::format("if it was on a sub-communicator, {}", run_the_program)
                                   : "a trace in the older form without tags has to be made again"));
    }

    action_.kind = form.kind;
    action_.mode = form.mode;
    const char left_out = lacks_receive_count(form) ? 'r' : '|';
    type_sizes_.fill(state().default_type_size);
    for (const char letter : form.arguments) {
      if (letter != '|' && letter != left_out && !arguments_.empty()) read_argument(letter);
    }
    // The root's side of these two means nothing on the other ranks.
    const bool is_root = action_.envelope.peer == rank_;
    turn_into_bytes(action_.sent, form.kind == Kind::scatter && !is_root ? 0 : type_sizes_[0]);
    turn_into_bytes(action_.received, form.kind == Kind::gather && !is_root ? 0 : type_sizes_[1]);
    if (form.kind > Kind::send_and_receive && ranks_ > 1)
      remark(
          notes,
          fmt::format(
              "the trace names no communicators, so every collective runs over all ranks; if the program has "
              "sub-communicators, {}",
              run_the_program));
    if (form.kind == Kind::send_and_receive)
      remark(contents.stall_hints,
             "SMPI leaves out an MPI_Sendrecv with MPI_PROC_NULL, so one like this may lack its partner.");
    if (form.name == "reducescatter")
      action_.received.first = contents.listed_sizes[action_.sent.first + static_cast<std::size_t>(rank_)];
    add_action();
  }

  void add_action() {
    const Kind kind = action_.kind;
    const bool is_request = kind == Kind::isend || kind == Kind::irecv;
    if (kind <= Kind::irecv && action_.envelope.peer == no_process) {
      if (is_request) ++state().open_to_nobody;
      return;
    }
    if (is_request) ++state().open;
    const core::Rank peer = action_.envelope.peer;
    const auto tag = static_cast<core::Tag>(action_.envelope.tag);
    const auto position = static_cast<std::int32_t>(actions().size());
    if (kind == Kind::isend) state().requests.insert({{rank_, peer, tag}, position});
    if (kind == Kind::irecv) state().requests.insert({{peer, rank_, tag}, position});
    actions().push_back(action_);
  }

  /// Adds it with the first line that gives cause.
  void remark(std::vector<std::string>& list, std::string_view text) {
    if (remarks_.emplace(text).second)
      list.push_back(fmt::format("{}:{}: {}",
                                 std::filesystem::path(contents.file_names.back()).filename().string(),
                                 lines_->number(), text));
  }

  /// A persistent request. SMPI writes its destination, which for a receive is this rank, and its size in
  /// bytes.
  void read_start() {
    if (arguments_.size() != 4) lines_->fail("Start takes a receiver, a tag, a size and a type");
    const Rank receiver = take_rank(false);
    const bool is_receive = receiver == rank_;
    action_.kind = is_receive ? Kind::irecv : Kind::isend;
    action_.envelope = {is_receive ? core::any_source : receiver, take_tag(is_receive)};
    (is_receive ? action_.received : action_.sent).first = take_count(0);
    if (is_receive)
      remark(notes, "the trace does not name the source of a persistent receive, so it takes any");
    add_action();
  }

  void read_waitall() {
    if (arguments_.size() > 1) lines_->fail("waitall takes only the number of requests");
    RankState& own = state();
    const std::int64_t to_nobody = std::exchange(own.open_to_nobody, 0);
    const std::int64_t covered =
        arguments_.empty() ? own.open : static_cast<std::int64_t>(take_count(0)) - to_nobody;
    if (covered + std::max<std::int64_t>(std::ssize(own.tested), own.open_at_last_test) < own.open)
      return add_waitsome(std::max<std::int64_t>(covered, 0));
    own = {own.file, own.default_type_size};
    action_.kind = Kind::waitall;
    action_.other = INT32_MAX;
    add_action();
  }

  void add_waitsome(std::int64_t requests) {
    if (requests > 0 && requests < state().open)
      remark(notes, "the trace does not say which requests this wait took, so it takes the first that end "
                    "and may return too early");
    state().open = std::max<std::int64_t>(state().open - requests, 0);
    state().has_waited_for_some = true;
    // Otherwise a later wait would be paired with one of these, which has ended.
    if (state().open == 0) state().requests.clear();
    action_.kind = Kind::waitsome;
    action_.other = static_cast<std::int32_t>(requests);
    add_action();
  }

  void read_argument(char letter) {
    switch (letter) {
    case 'd': action_.envelope.peer = take_rank(false); break;
    case 'f':
      (action_.kind == Kind::send_and_receive ? action_.other : action_.envelope.peer) = take_rank(true);
      break;
    case 'g': action_.envelope.tag = take_tag(action_.kind >= Kind::recv); break;
    case 'o':
      action_.envelope.peer = static_cast<Rank>(lines_->whole(take(), "a root", 0, ranks_ - 1));
      break;
    case 'w': action_.work = lines_->real(take(), "flops", 0, 1e24); break;
    case 'z': action_.work = lines_->real(take(), "seconds", 0, 864000); break;
    case 's': action_.sent.first = take_count(0); break;
    case 'r': action_.received.first = take_count(action_.kind <= Kind::irecv ? INT32_MIN : 0); break;
    case 'S': action_.sent = take_counts(); break;
    case 'R': action_.received = take_counts(); break;
    case 't': type_sizes_[0] = take_type_size(); break;
    case 'u': type_sizes_[1] = take_type_size(); break;
    default: take_count(0);
    }
  }

  void read_wait(std::string_view name) {
    if (arguments_.size() != 3) lines_->fail(fmt::format("{} takes a sender, a receiver and a tag", name));
    const Rank sender = take_rank(true);
    const Rank receiver = take_rank(false);
    const core::Tag tag = take_tag(true);
    const bool is_test = name == "test";
    if (sender == no_process || receiver == no_process) {
      if (!is_test && state().open_to_nobody > 0) --state().open_to_nobody;
      return;
    }

    auto& requests = state().requests;
    for (const std::array key : {std::array{sender, receiver, tag},
                                 {core::any_source, receiver, tag},
                                 {sender, receiver, core::any_tag},
                                 {core::any_source, receiver, core::any_tag}}) {
      const auto oldest = requests.lower_bound(key);
      if (oldest == requests.end() || oldest->first != key) continue;
      if (is_test) {
        state().tested.insert(oldest->second);
        return remark(notes, test_has_no_effect);
      }
      action_.kind = Kind::wait;
      action_.other = requests.extract(oldest).mapped();
      state().tested.erase(action_.other);
      state().open = std::max<std::int64_t>(state().open - 1, 0);
      if (state().open == 0) requests.clear();
      return add_action();
    }
    if (!is_test && !state().has_waited_for_some)
      lines_->fail(
          "no isend or irecv with this sender, receiver and tag is open; remove the wait, or correct it");
  }

  std::string_view take() { return std::exchange(arguments_, arguments_.subspan(1)).front(); }

  Rank take_rank(bool may_be_any) {
    const std::string_view word = take();
    // Either special value turns into MPI_UNDEFINED, -333, where SMPI has looked it up as a rank.
    if (word == "-666" || (word == "-333" && !may_be_any)) return no_process;
    if (may_be_any && word == "-333" && action_.kind == Kind::irecv)
      remark(contents.stall_hints,
             "SMPI writes -333 for both MPI_PROC_NULL and any source, and it was taken for any source; where "
             "it stands for MPI_PROC_NULL, change it to -666.");
    if (may_be_any && (word == "-555" || word == "-333" || word == "-1")) return core::any_source;
    return static_cast<Rank>(lines_->whole(word, "a rank that has lines in the trace", 0, ranks_ - 1));
  }

  core::Tag take_tag(bool may_be_any) {
    const std::string_view word = take();
    if (may_be_any && (word == "-444" || word == "-1")) return core::any_tag;
    return static_cast<core::Tag>(lines_->whole(word, "a tag", 0, INT32_MAX));
  }

  std::uint64_t take_count(std::int64_t least) {
    constexpr std::int64_t most = largest_message / std::ranges::max(type_sizes);
    return static_cast<std::uint64_t>(
        std::max<std::int64_t>(0, lines_->whole(take(), "a count", least, most)));
  }

  SmpiAction::Sizes take_counts() {
    const SmpiAction::Sizes sizes{contents.listed_sizes.size(), true};
    for (Rank rank = 0; rank < ranks_; ++rank) contents.listed_sizes.push_back(take_count(0));
    return sizes;
  }

  TypeSize take_type_size() {
    const std::string_view word = take();
    if (word == "-1") return std::nullopt;
    return type_sizes[static_cast<std::size_t>(
        lines_->whole(word, "a basic datatype", 0, type_sizes.size() - 1))];
  }

  void turn_into_bytes(SmpiAction::Sizes& sizes, TypeSize type_size) {
    const std::span counts = sizes.is_list
                                 ? std::span(contents.listed_sizes).subspan(sizes.first, states_.size())
                                 : std::span(&sizes.first, 1);
    for (std::uint64_t& count : counts) {
      if (count > 0 && !type_size)
        lines_->fail(fmt::format(
            "the trace does not have the size of a derived datatype; put the bytes for the count and "
            "6 for the type, or {}",
            run_the_program));
      count *= type_size.value_or(0);
    }
  }

  Rank ranks_;
  bool has_whole_gather_;
  std::vector<RankState> states_;
  std::set<std::string> remarks_;

  // Of the line being read.
  const Lines* lines_ = nullptr;
  Rank rank_ = 0;
  std::span<const std::string_view> arguments_;
  SmpiAction action_;
  std::array<TypeSize, 2> type_sizes_{}; ///< Sent and received.
};

} // namespace

std::shared_ptr<const Schedule> parse_smpi(std::vector<NamedText> files) {
  Parser parser(look_over(files));
  std::string whole_text;
  for (NamedText& file : files) {
    parser.read(file);
    whole_text = whole_text.empty() ? std::move(file.text)
                                    : std::move(whole_text) + '\n' + std::exchange(file.text, "");
  }
  auto trace = std::make_shared<SmpiTrace>(std::move(parser.contents), std::move(whole_text));
  trace->notes = std::move(parser.notes);
  return trace;
}

} // namespace twinrail::scenarios
