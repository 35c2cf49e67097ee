#include "reports/timeline/perfetto.hpp"

#include <fmt/core.h>

#include "reports/json.hpp"
#include "reports/timeline/gauges.hpp"

namespace twinrail::reports::timeline {
namespace {

/// The viewer counts whole nanoseconds.
constexpr Time tick = std::chrono::nanoseconds(1);
constexpr std::size_t calls_track = 0;

double in_microseconds(Time time) { return static_cast<double>(time / tick) / 1000; }

/// Something at a rank, which an arrow may leave or reach.
struct Slice {
  enum class Type : std::uint8_t { send, receive, compute, departure, arrival };

  Rank rank = 0;
  std::size_t track = 0;
  Span span;
  Type type{};
  Index index = 0;
  Time caused_at = -never; ///< When the arrow that reaches it began.

  bool is_of_frame() const { return type >= Type::departure; }
  bool ends_arrow() const { return type == Type::receive || type == Type::arrival; }
  /// Among those of one moment: what came in, what went out, what came in from that, and what takes long.
  int turn() const { return type == Type::compute ? 3 : !ends_arrow() ? 1 : caused_at < span.from ? 0 : 2; }
};

/// Slices on a track must nest, and arrows point forwards. So those of one moment follow each other, and each
/// ends where the next begins.
std::vector<Slice> laid_out(std::vector<Slice> slices) {
  const auto track_of = [](const Slice& slice) { return std::pair(slice.rank, slice.track); };
  std::ranges::stable_sort(slices, {}, [](const Slice& slice) {
    return std::tuple(slice.span.from, slice.turn(), slice.span.until);
  });
  std::map<std::pair<Rank, std::size_t>, Time> track_is_free;
  std::map<std::pair<bool, Index>, Time> arrow_is_out;
  for (Slice& slice : slices) {
    Time& is_free = track_is_free[track_of(slice)];
    Time& from = slice.span.from;
    from = std::max(from / tick * tick, is_free);
    if (slice.type != Slice::Type::compute) {
      Time& is_out = arrow_is_out[{slice.is_of_frame(), slice.index}];
      from = std::max(from, is_out);
      is_out = from + tick;
    }
    is_free = from + tick;
  }

  std::ranges::stable_sort(slices, {}, track_of);
  for (std::size_t i = 0; i < slices.size(); ++i) {
    Span& span = slices[i].span;
    if (i + 1 < slices.size() && track_of(slices[i + 1]) == track_of(slices[i]))
      span.until = std::min(span.until, slices[i + 1].span.from);
    span.until = std::max(span.until / tick * tick, span.from + tick);
  }
  return slices;
}

class Writer {
public:
  Writer(const History& history, Span window) : history_(history), window_(window) {}

  std::string write() {
    name_tracks();
    for (const Slice& slice : laid_out(gather_slices())) {
      if (slice.type == Slice::Type::compute) {
        write_slice(slice, "compute", Json::object());
      } else {
        slice.is_of_frame() ? write_frame(slice) : write_call(slice);
      }
    }
    for (const Mark& mark : history_.marks) {
      const std::size_t track = mark.type == Mark::Type::fault ? calls_track : 1 + mark.subject;
      if (window_.holds(mark.at))
        add("i", history_.describe(mark), mark.rank, track, mark.at,
            {{"cat", mark.name()},
             {"s", history_.is_fault_of(RunSetup::Fault::Target::links, mark) ? "g" : "t"}});
    }
    for (std::size_t gauge = 0; gauge < gauge_names.size(); ++gauge) write_counter(gauge);
    const Json about{{"generator", "twinrail"}, {"scenario", history_.setup.scenario}};
    return fmt::format("{{\"displayTimeUnit\":\"ns\",\"otherData\":{},\"traceEvents\":[\n{}\n]}}\n",
                       text_of(about), events_);
  }

private:
  void add(std::string_view phase, std::string_view name, Rank rank, std::size_t track, Time at,
           const Json& more) {
    // Thread ids are global, and 0 is special for both.
    const auto process = static_cast<std::size_t>(rank) + 1;
    Json event{
        {"ph", phase},
        {"name", name},
        {"pid", process},
        {"tid", (process + static_cast<std::size_t>(history_.setup.ranks)) * (core::max_rails + 1) + track},
        {"ts", in_microseconds(at)}};
    event.update(more);
    events_.append(events_.empty() ? "" : ",\n").append(text_of(event));
  }

  void name_tracks() {
    const RunSetup& setup = history_.setup;
    for (Rank rank = 0; rank < setup.ranks; ++rank) {
      add("M", "process_name", rank, calls_track, {},
          {{"args", {{"name", fmt::format("rank {} of {}", rank, setup.scenario)}}}});
      add("M", "process_sort_index", rank, calls_track, {}, {{"args", {{"sort_index", rank}}}});
      add("M", "thread_name", rank, calls_track, {}, {{"args", {{"name", "calls"}}}});
      for (std::size_t rail = 0; rail < setup.rails.size(); ++rail)
        add("M", "thread_name", rank, 1 + rail, {}, {{"args", {{"name", "rail " + setup.rails[rail].name}}}});
    }
  }

  std::vector<Slice> gather_slices() const {
    using enum Slice::Type;
    std::vector<Slice> slices;
    const auto add_slice = [&](const Slice& slice) {
      if (window_.holds(slice.span.from)) slices.push_back(slice);
    };
    for (Index index = 0; const Message& message : history_.messages) {
      add_slice({message.name.from,
                 calls_track,
                 {message.posted, std::min({message.first_sent, message.send_ended, history_.end})},
                 send,
                 index});
      add_slice({message.name.to,
                 calls_track,
                 {message.completed, message.completed},
                 receive,
                 index++,
                 message.posted});
    }
    for (const Activity& activity : history_.computations)
      add_slice({activity.rank, calls_track, activity.span, compute});
    for (Index index = 0; const Flight& flight : history_.flights) {
      add_slice({flight.from, 1U + flight.rail, {flight.sent, flight.left}, departure, index});
      add_slice({flight.to, 1U + flight.rail, {flight.landed, flight.landed}, arrival, index++, flight.sent});
    }
    return slices;
  }

  void write_slice(const Slice& slice, std::string_view name, const Json& arguments) {
    add("X", name, slice.rank, slice.track, slice.span.from,
        {{"dur", in_microseconds(slice.span.until - slice.span.from)}, {"args", arguments}});
  }

  void write_flow(const Slice& slice, std::string_view category, bool is_start, Span whole) {
    if (!window_.holds(whole.from) || !window_.holds(whole.until)) return;
    const std::uint64_t id = 2 * std::uint64_t{slice.index} + (slice.track == calls_track ? 1 : 2);
    add(is_start ? "s" : "f", category, slice.rank, slice.track, slice.span.from,
        {{"cat", category}, {"id", id}, {"bp", "e"}});
  }

  void write_call(const Slice& slice) {
    const Message& message = history_.messages[slice.index];
    const bool is_send = slice.type == Slice::Type::send;
    Json arguments{{"message", message.name.text()}, {"tag", message.tag}, {"size", message.size}};
    if (message.is_delivered()) arguments["latency_ns"] = nanoseconds(message.latency());
    write_slice(slice,
                is_send ? fmt::format("send to {}", message.name.to)
                        : fmt::format("received from {}", message.name.from),
                arguments);
    write_flow(slice, "message", is_send, {message.posted, message.completed});
  }

  void write_frame(const Slice& slice) {
    const Flight& flight = history_.flights[slice.index];
    const bool is_departure = slice.type == Slice::Type::departure;
    Json arguments{{"size", flight.size}};
    if ((flight.flags & core::flag::numbered) != 0) arguments["number"] = flight.number;
    if (flight.message != none) arguments["message"] = history_.messages[flight.message].name.text();
    const std::string_view fate = flight.fate == Flight::Fate::lost ? ", lost"
                                  : flight.has_failed()             ? ", corrupted"
                                                                    : "";
    write_slice(slice,
                fmt::format("{}{} {} {}{}", flight.is_resend ? "resent " : "", flight.kind(),
                            is_departure ? "to" : "from", is_departure ? flight.to : flight.from, fate),
                arguments);
    write_flow(slice, "frame", is_departure, {flight.sent, flight.landed});
  }

  void write_counter(std::size_t gauge) {
    const std::vector<Level> levels = levels_of(static_cast<Gauge>(gauge), history_, Owner::rank);
    for (std::size_t i = 0; i < levels.size(); ++i) {
      const Level& level = levels[i];
      if (level.span.until <= window_.from || level.span.from >= window_.until) continue;
      const auto set = [&](Time at, std::uint32_t count) {
        add("C", gauge_names[gauge], static_cast<Rank>(level.owner), calls_track, std::max(at, window_.from),
            {{"args", {{"count", count}}}});
      };
      set(level.span.from, level.count);
      const bool goes_on = i + 1 < levels.size() && levels[i + 1].owner == level.owner &&
                           levels[i + 1].span.from == level.span.until;
      if (!goes_on && level.span.until < window_.until) set(level.span.until, 0);
    }
  }

  const History& history_;
  Span window_;
  std::string events_;
};

} // namespace

std::string to_perfetto(const History& history, Span window) {
  return Writer(history, {std::max(window.from, Time()), window.until}).write();
}

} // namespace twinrail::reports::timeline
