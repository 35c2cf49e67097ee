#include <fmt/core.h>

#include <algorithm>
#include <map>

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
};

constexpr auto forms = std::to_array<Form>({
    {"send", Kind::send, "dgs|t"},
    {"Ssend", Kind::send, "dgs|t"},
    {"isend", Kind::isend, "dgs|t"},
    {"recv", Kind::recv, "fgr|u"},
    {"irecv", Kind::irecv, "fgr|u"},
    {"waitall", Kind::waitall, "|x"},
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

/// By the number that SMPI gives each of MPI's types, from MPI_DOUBLE to MPI_UINT64_T.
constexpr std::array<std::uint8_t, 25> type_sizes{8, 4,  1, 2, 8, 4, 1, 8, 1, 1, 2, 4, 8,
                                                  8, 16, 4, 1, 1, 2, 4, 8, 1, 2, 4, 8};

Rank count_ranks(const std::vector<NamedText>& files) {
  std::int64_t highest = -1;
  for (const NamedText& file : files) {
    Lines lines(file.text, file.name);
    while (lines.next_with_words())
      highest = std::max(highest, lines.whole(lines.words()[0], "a rank", 0, most_ranks - 1));
    if (highest < 0) lines.fail("it is empty; each line of a trace is a rank, an action and its arguments");
  }
  return static_cast<Rank>(highest + 1);
}

class Parser {
public:
  explicit Parser(Rank ranks) : ranks_(ranks), states_(static_cast<std::size_t>(ranks)) {
    contents.actions.resize(states_.size());
  }

  void read(const NamedText& file) {
    contents.file_names.push_back(file.name);
    Lines lines(file.text, file.name);
    lines_ = &lines;
    while (lines.next_with_words()) read_line();
  }

  SmpiTrace::Contents contents;

private:
  struct RankState {
    std::uint32_t file = 0; ///< From 1.
    std::uint8_t default_type_size = 1;
    /// The positions of requests not yet waited for, oldest first, by sender, receiver and tag.
    std::multimap<std::array<std::int32_t, 3>, std::int32_t> requests;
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
    } else if (name == "waitAny") {
      lines_->fail(
          "the trace does not say which request this took; trace a run that uses MPI_Wait or MPI_Waitall");
    } else if (name == "init") {
      state().default_type_size = arguments_.empty() ? 1 : sizeof(double);
    } else if (std::ranges::count(without_effect, name) == 0) {
      std::vector<std::string_view> known{"init", "finalize", "wait", "test"};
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
                                   : "a trace in the older form without tags has to be made again"));
    }

    action_.kind = form.kind;
    action_.is_synchronous = form.name == "Ssend";
    type_sizes_.fill(state().default_type_size);
    for (const char letter : form.arguments) {
      if (letter != '|' && !arguments_.empty()) read_argument(letter);
    }
    turn_into_bytes(action_.sent, type_sizes_[0]);
    turn_into_bytes(action_.received, type_sizes_[1]);
    if (form.name == "reducescatter")
      action_.received.first = contents.listed_sizes[action_.sent.first + static_cast<std::size_t>(rank_)];
    add_action();
  }

  void add_action() {
    const Kind kind = action_.kind;
    if (kind <= Kind::irecv && action_.envelope.peer == no_process) return;
    const core::Rank peer = action_.envelope.peer;
    const auto tag = static_cast<core::Tag>(action_.envelope.tag);
    const auto position = static_cast<std::int32_t>(actions().size());
    if (kind == Kind::isend) state().requests.insert({{rank_, peer, tag}, position});
    if (kind == Kind::irecv) state().requests.insert({{peer, rank_, tag}, position});
    if (kind == Kind::waitall) state().requests.clear();
    actions().push_back(action_);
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

  /// A test is only checked, since the wait that follows it does all that it could.
  void read_wait(std::string_view name) {
    if (arguments_.size() != 3) lines_->fail(fmt::format("{} takes a sender, a receiver and a tag", name));
    const Rank sender = take_rank(true);
    const Rank receiver = take_rank(false);
    const core::Tag tag = take_tag(true);
    if (name == "test" || sender == no_process || receiver == no_process) return;

    auto& requests = state().requests;
    for (const std::array key : {std::array{sender, receiver, tag},
                                 {core::any_source, receiver, tag},
                                 {sender, receiver, core::any_tag},
                                 {core::any_source, receiver, core::any_tag}}) {
      const auto oldest = requests.lower_bound(key);
      if (oldest == requests.end() || oldest->first != key) continue;
      action_.kind = Kind::wait;
      action_.other = requests.extract(oldest).mapped();
      return add_action();
    }
    lines_->fail(
        "no isend or irecv with this sender, receiver and tag is open; remove the wait, or correct it");
  }

  std::string_view take() { return std::exchange(arguments_, arguments_.subspan(1)).front(); }

  Rank take_rank(bool may_be_any) {
    const std::string_view word = take();
    // Either special value turns into MPI_UNDEFINED, -333, where SMPI has looked it up as a rank.
    if (word == "-666" || (word == "-333" && !may_be_any)) return no_process;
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

  std::uint8_t take_type_size() {
    if (arguments_.front() == "-1")
      lines_->fail("the trace does not have the size of a derived datatype; put the bytes for the count, and "
                   "6 for the type");
    return type_sizes[static_cast<std::size_t>(
        lines_->whole(take(), "a basic datatype", 0, type_sizes.size() - 1))];
  }

  void turn_into_bytes(SmpiAction::Sizes& sizes, std::uint8_t type_size) {
    const std::span counts = sizes.is_list
                                 ? std::span(contents.listed_sizes).subspan(sizes.first, states_.size())
                                 : std::span(&sizes.first, 1);
    for (std::uint64_t& count : counts) count *= type_size;
  }

  Rank ranks_;
  std::vector<RankState> states_;

  // Of the line being read.
  const Lines* lines_ = nullptr;
  Rank rank_ = 0;
  std::span<const std::string_view> arguments_;
  SmpiAction action_;
  std::array<std::uint8_t, 2> type_sizes_{}; ///< Sent and received.
};

} // namespace

std::shared_ptr<const Schedule> parse_smpi(std::vector<NamedText> files) {
  Parser parser(count_ranks(files));
  std::string whole_text;
  for (NamedText& file : files) {
    parser.read(file);
    whole_text = whole_text.empty() ? std::move(file.text)
                                    : std::move(whole_text) + '\n' + std::exchange(file.text, "");
  }
  return std::make_shared<SmpiTrace>(std::move(parser.contents), std::move(whole_text));
}

} // namespace twinrail::scenarios
