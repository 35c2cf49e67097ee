#include "reports/timeline/charts.hpp"

namespace twinrail::reports::timeline {
namespace {

constexpr std::size_t most_slow_messages = 6;
constexpr std::size_t most_frames_of_a_slow_message = 200;

Json time_or_null(Time time) { return time == never ? Json() : Json(in_nanoseconds(time)); }

std::vector<Index> slowest_messages(const History& history) {
  std::vector<Index> delivered;
  for (Index index = 0; index < history.messages.size(); ++index) {
    if (history.messages[index].is_delivered()) delivered.push_back(index);
  }
  const auto end = delivered.begin() + std::min<std::ptrdiff_t>(std::ssize(delivered), most_slow_messages);
  std::ranges::partial_sort(
      delivered, end, {}, [&](Index index) { return std::pair(-history.messages[index].latency(), index); });
  return {delivered.begin(), end};
}

/// Where the diagram opens.
struct Trouble {
  std::string_view what;    ///< Empty if nothing went wrong.
  std::size_t position = 0; ///< Of a frame that was sent about then.
  Rank rank = 0;
};

Trouble gravest_trouble(const History& history, const Result& result) {
  const std::vector<Flight>& flights = history.flights;
  if (flights.empty()) return {};
  const auto at_frame = [&](std::string_view what, auto flight) {
    return Trouble{what, static_cast<std::size_t>(flight - flights.begin()), flight->from};
  };
  const auto at_first = [&](Mark::Type type, std::string_view what) -> std::optional<Trouble> {
    const auto mark = std::ranges::find(history.marks, type, &Mark::type);
    if (mark == history.marks.end()) return std::nullopt;
    Trouble trouble =
        at_frame(what, std::find_if(flights.begin(), flights.end() - 1,
                                    [&](const Flight& flight) { return flight.sent >= mark->at; }));
    if (!rank_or_null(history, *mark).is_null()) trouble.rank = mark->rank;
    return trouble;
  };

  if ((result.outcome == Outcome::stalled || result.outcome == Outcome::violated) &&
      history.has_whole_trace) {
    // Questions and answers go on long after a stall.
    const auto last = std::find_if(flights.rbegin(), flights.rend() - 1, [](const Flight& flight) {
      return flight.message != none && !flight.is_resend;
    });
    return at_frame("the last new frame", last.base() - 1);
  }
  if (const auto trouble = at_first(Mark::Type::peer_failed, "the first peer that was given up"))
    return *trouble;
  if (const auto trouble = at_first(Mark::Type::failover, "the first failover")) return *trouble;
  // The longest wait for a resend.
  const auto wait_of = [](const Flight& flight) {
    return flight.resent != never ? flight.resent - flight.sent : Time(-1);
  };
  if (const auto worst = std::ranges::max_element(flights, {}, wait_of); worst->resent != never)
    return at_frame("the frame that took longest to be resent", worst);
  if (const auto lost = std::ranges::find_if(flights, &Flight::has_failed); lost != flights.end())
    return at_frame("the first lost frame", lost);
  return at_first(Mark::Type::fault, "the first fault").value_or(at_frame("", flights.begin()));
}

/// A frame begins to leave once the rail has let go of the one before it. Ack frames do not wait.
class Departures {
public:
  /// In the order of sending.
  Time of(const Flight& flight) {
    if (flight.type == core::FrameType::ack) return flight.sent;
    std::optional<Time>& free_at = free_at_[{flight.from, flight.to, flight.rail}];
    return std::max(flight.sent,
                    std::min(std::exchange(free_at, flight.left).value_or(flight.sent), flight.left));
  }

private:
  core::FlatMap<Between, std::optional<Time>> free_at_;
};

class Diagram {
public:
  Diagram(const History& history, const Breakdown& breakdown)
      : history_(history), breakdown_(breakdown), frame_counts_(history.messages.size()) {
    for (const Flight& flight : history.flights) {
      if (flight.message != none) ++frame_counts_[flight.message];
    }
  }

  /// Its place in `messages`.
  std::size_t add_message(Index index) {
    const auto [entry, is_new] = places_.try_emplace(index, messages.size());
    if (!is_new) return entry->second;
    const Message& message = history_.messages[index];
    Json shares = Json::array();
    for (const Time share : breakdown_.shares[index]) shares.push_back(in_nanoseconds(share));
    messages.push_back({message.name.text(), message.name.from, message.name.to, message.tag, message.size,
                        time_or_null(message.posted), time_or_null(message.asked_for),
                        time_or_null(message.completed), message.is_delivered() ? shares : Json(),
                        frame_counts_[index]});
    return entry->second;
  }

  void add_frame(const Flight& flight, Time departed) {
    constexpr std::array fates{"under way", "arrived", "lost", "corrupted"};
    const bool is_numbered = (flight.flags & core::flag::numbered) != 0;
    frames.push_back({flight.from, flight.to, flight.rail, flight.kind(), flight.size,
                      in_nanoseconds(departed), in_nanoseconds(departed - flight.sent),
                      time_or_null(flight.landed), fates[static_cast<std::size_t>(flight.fate)],
                      flight.is_resend ? 1 : 0, is_numbered ? Json(flight.number) : Json(),
                      flight.message != none ? Json(add_message(flight.message)) : Json()});
  }

  void add_mark(const Mark& mark) {
    const bool is_of_a_frame = mark.type == Mark::Type::duplicate || mark.type == Mark::Type::bad_checksum ||
                               history_.is_fault_of(RunSetup::Fault::Target::frames, mark);
    const auto place = places_.find(mark.message);
    marks.push_back({mark.name(), rank_or_null(history_, mark), mark.peer, in_nanoseconds(mark.at),
                     history_.describe(mark), is_of_a_frame,
                     place != places_.end() ? Json(place->second) : Json()});
  }

  // Rows, whose columns sequence.js names.
  Json marks = Json::array();
  Json frames = Json::array();
  Json messages = Json::array();

private:
  const History& history_;
  const Breakdown& breakdown_;
  std::vector<std::uint32_t> frame_counts_; ///< By message.
  std::map<Index, std::size_t> places_;
};

} // namespace

Json diagram_of(const History& history, const Breakdown& breakdown, const Result& result,
                std::size_t most_frames) {
  const std::vector<Flight>& flights = history.flights;
  const bool is_whole = flights.size() <= most_frames;
  const Trouble trouble = gravest_trouble(history, result);
  const std::size_t half = most_frames / 2;
  const std::size_t second_part = std::max(half, trouble.position - std::min(trouble.position, half / 2));

  Diagram diagram(history, breakdown);
  Json slowest = Json::array();
  std::map<Index, std::size_t> frames_of_slow;
  for (const Index index : slowest_messages(history)) {
    slowest.push_back(diagram.add_message(index));
    frames_of_slow[index] = 0;
  }
  std::vector<Span> parts;
  Departures departures;
  bool was_in_a_part = false;
  for (std::size_t position = 0; position < flights.size(); ++position) {
    const Flight& flight = flights[position];
    const Time departed = departures.of(flight);
    const bool is_in_a_part =
        is_whole || position < half || (position >= second_part && position < second_part + half);
    if (!std::exchange(was_in_a_part, is_in_a_part) && is_in_a_part) parts.push_back({flight.sent});
    if (is_in_a_part) parts.back().until = flight.sent;
    const auto slow = frames_of_slow.find(flight.message);
    if (is_in_a_part || (slow != frames_of_slow.end() && slow->second++ < most_frames_of_a_slow_message))
      diagram.add_frame(flight, departed);
  }
  // A message that could never leave is what a stall is about.
  for (Index index = 0; index < history.messages.size() && diagram.messages.size() < most_frames; ++index) {
    if (const Message& message = history.messages[index];
        message.posted != never && message.first_sent == never)
      diagram.add_message(index);
  }

  const auto is_shown = [&](Time at) {
    return is_whole ||
           std::ranges::any_of(parts, [&](const Span& part) { return part.from <= at && at <= part.until; });
  };
  for (const Mark& mark : history.marks) {
    // A failover can fall between two frames that are far apart.
    if ((is_shown(mark.at) || mark.type < Mark::Type::timeout) && diagram.marks.size() < most_frames)
      diagram.add_mark(mark);
  }
  Json computations = Json::array();
  for (const Activity& activity : history.computations) {
    if (is_shown(activity.span.from) && computations.size() < most_frames)
      computations.push_back(
          {activity.rank, in_nanoseconds(activity.span.from), in_nanoseconds(activity.span.until)});
  }
  Json spans = Json::array();
  for (const Span& part : parts) spans.push_back({in_nanoseconds(part.from), in_nanoseconds(part.until)});
  return {{"frames_in_all", flights.size()},
          {"parts", spans},
          {"known_until", history.has_whole_trace ? Json() : Json(in_nanoseconds(history.end))},
          {"trouble",
           {{"what", trouble.what},
            {"at", flights.empty() ? 0 : in_nanoseconds(flights[trouble.position].sent)},
            {"rank", trouble.rank}}},
          {"frames", diagram.frames},
          {"messages", diagram.messages},
          {"marks", diagram.marks},
          {"computations", computations},
          {"slowest", slowest}};
}

} // namespace twinrail::reports::timeline
