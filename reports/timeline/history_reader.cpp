// Real ranks read their clocks seldom, so an arrival can come before its transmission in order of time.
// Either side may therefore be the first to tell of a frame or a message.

#include <set>

#include "core/observer.hpp"
#include "core/status.hpp"
#include "reports/tags.hpp"
#include "reports/timeline/credit_tracker.hpp"

namespace twinrail::reports::timeline {
namespace {

using core::FrameType;
using trace::Event;
using trace::Field;
using trace::Kind;
using Fate = Flight::Fate;

void require(bool is_possible, const char* what) {
  if (!is_possible) throw trace::BadTrace(std::string("it is damaged: ") + what);
}

/// A header is the same at both ends, and seldom the same twice.
std::uint64_t fingerprint(Between link, const Event& event) {
  std::uint64_t hash = hash_of(link);
  trace::BareHeader::for_each_word(event.header.bytes(), [&](std::size_t /*index*/, std::uint64_t word) {
    hash = core::mix(hash) ^ word;
  });
  return hash;
}

class Reader {
public:
  Reader(History& history, Time from)
      : history_(history), setup_(history.setup), flights_(history.flights), from_(from),
        resolver_(setup_.parameters), credits_(setup_.parameters, flights_),
        ranks_(static_cast<std::size_t>(setup_.ranks)) {}

  /// `is_refused` if the next event says that a checksum was wrong.
  void take(const Event& event, bool is_refused) {
    require(event.rank >= 0 && event.rank < setup_.ranks, "a turn is no rank's");
    rank_ = event.rank;
    if (event.kind == Kind::start) state().has_started = true;
    if (sets_the_time(event.kind)) {
      turn_ = now_ = state().has_started ? std::max(event.at, Time()) : event.at;
      asked_in_turn_.reset();
      return;
    }
    if (is_remark(event.kind)) return take_remark(event);
    if (event.kind == Kind::bad_sum) return take_bad_sum();
    if (event.kind == Kind::revoke || event.kind == Kind::release || event.kind == Kind::flush ||
        event.kind == Kind::cancel)
      return;
    if (event.kind == Kind::fetch) return take_fetch(event);

    const bool is_call = category_of(event.kind) == trace::Category::call || event.kind == Kind::complete;
    const bool may_be_any = is_call && event.kind != Kind::send;
    require(event[Field::peer] >= (may_be_any ? core::any_source : 0) && event[Field::peer] < setup_.ranks,
            "a peer is no rank");
    peer_ = event.as<Rank>(Field::peer);
    name_ = is_refused && event.kind == Kind::arrive ? std::nullopt : resolver_.message_of(event);
    is_call ? take_call(event) : take_rail_event(event, is_refused);
  }

  void finish() {
    routes_.for_each(
        [&](const Between& link, const core::Route& route) { history_.routes.emplace_back(link, route); });
    open_receives_.for_each([&](const Between& /*request*/, const Receive& receive) {
      history_.receives.push_back(receive.activity);
    });
    for (const auto& [key, arrival] : early_arrivals_) {
      if (const Index* original = arrival.number ? by_number_.find(*arrival.number) : nullptr)
        history_.marks.emplace_back(arrival.as_duplicate).message = flights_[*original].message;
    }
  }

private:
  /// Of the frame that comes next. A fault may take that frame, and then another follows.
  struct HoldUp {
    Between link;
    Time at{};
    Time queued{};
    Time paused{};
  };
  struct RankState {
    bool has_started = false;
    bool next_send_paces = false;
    Index last_landed = none;
    Mark last_arrival;
    std::optional<HoldUp> hold_up;
  };
  struct Receive {
    Activity activity;
    std::optional<std::uint64_t> room; ///< A probe has none.
  };
  /// One whose transmission is still to be read, or else a duplicate.
  struct Arrival {
    Mark as_duplicate;
    std::optional<Between> number;
    bool is_refused = false;
  };

  RankState& state() { return ranks_[static_cast<std::size_t>(rank_)]; }
  bool is_kept() { return now_ >= from_ && (from_ < Time() || state().has_started); }
  Mark mark(Mark::Type type) const { return {type, rank_, peer_, now_, rail_}; }
  Between outward(std::uint64_t detail) const { return {rank_, peer_, detail}; }
  Between inward(std::uint64_t detail) const { return {peer_, rank_, detail}; }

  Index message() {
    if (!name_) return none;
    Index& position = message_by_name_[*name_];
    if (position == 0) {
      history_.messages.push_back({*name_});
      position = static_cast<Index>(history_.messages.size());
    }
    return position - 1;
  }

  void take_remark(const Event& event) {
    const auto time_in = [&](Field field) { return std::clamp(event.as<Time>(field), Time(), never / 8); };
    if (event.kind == Kind::held_up) {
      state().hold_up = {{event.as<Rank>(Field::peer), rank_, event.as<std::uint64_t>(Field::rail)},
                         now_,
                         time_in(Field::queued),
                         time_in(Field::paused)};
      return;
    }
    const Time duration = time_in(Field::duration);
    if (event.kind == Kind::pacing) state().next_send_paces = true;
    if (event.kind == Kind::lag) now_ = turn_ + duration;
    if (event.kind != Kind::compute) return;
    if (now_ + duration > from_) history_.computations.push_back({rank_, rank_, {now_, now_ + duration}});
    // Another may follow with no turn in between.
    now_ = std::min(now_ + duration, never / 2);
  }

  /// A claimed message is asked for only now.
  void take_fetch(const Event& event) {
    if (Receive* receive = open_receives_.find({rank_, 0, event.as<std::uint64_t>(Field::request)})) {
      receive->activity.span.from = now_;
      receive->room = event.as<std::uint64_t>(Field::size);
    }
  }

  void take_call(const Event& event) {
    const Between request{rank_, 0, event.as<std::uint64_t>(Field::request)};
    const auto size = event.as<std::uint64_t>(Field::size);
    if (event.kind == Kind::send) {
      const bool paces = std::exchange(state().next_send_paces, false);
      if (!is_kept()) return;
      Message& sent = history_.messages[message()];
      sent.tag = program_tag(event[Field::tag]);
      sent.size = sent.completed == never ? size : sent.size;
      sent.is_counted = state().has_started && !paces;
      sent.is_synchronous = event.as<core::SendMode>(Field::mode) == core::SendMode::synchronous;
      sent.posted = now_;
      open_sends_[request] = message();
    } else if (event.kind != Kind::complete) {
      open_receives_[request] = {{rank_, peer_, {now_, never}},
                                 event.kind == Kind::receive ? std::optional(size) : std::nullopt};
    } else if (const Receive* receive = open_receives_.find(request)) {
      if (is_kept()) complete(*receive, event);
      open_receives_.erase(request);
    } else if (const Index* sent = open_sends_.find(request)) {
      history_.messages[*sent].send_ended = now_;
      open_sends_.erase(request);
    }
  }

  void complete(const Receive& receive, const Event& event) {
    history_.receives.emplace_back(receive.activity).span.until = now_;
    if (!receive.room || !name_ || peer_ == core::any_source ||
        event.as<core::Error>(Field::error) > core::Error::truncated)
      return;
    Message& received = history_.messages[message()];
    received.size = std::min(*receive.room, event.as<std::uint64_t>(Field::size));
    received.asked_for = receive.activity.span.from;
    received.completed = now_;
  }

  void take_rail_event(const Event& event, bool is_refused) {
    require(event.as<std::uint64_t>(Field::rail) < setup_.rails.size(), "a rail is unknown");
    rail_ = event.as<core::RailIndex>(Field::rail);
    const auto id = event.as<std::uint64_t>(Field::token);
    switch (event.kind) {
    case Kind::connect: return take_route(event);
    case Kind::discard: return state().hold_up.reset();
    case Kind::transmit: return take_transmit(event);
    case Kind::arrive: return take_arrival(event, is_refused);
    case Kind::sent:
      if (const Index* flight = with_rail_.find(outward(id))) flights_[*flight].left = now_;
      return with_rail_.erase(outward(id));
    case Kind::got:
      if (const Index* flight = by_number_.find(inward(id))) {
        flights_[state().last_landed = *flight].landed = now_;
        add_hold_up(flights_[*flight]);
      }
      return;
    case Kind::reopen: return credits_.on_reopened(outward(rail_), event.as<core::Epoch>(Field::epoch), now_);
    case Kind::announce:
      require(event.as<std::uint64_t>(Field::change) < static_cast<std::size_t>(Mark::Type::timeout),
              "a change is unknown");
      if (is_kept()) history_.marks.push_back(mark(event.as<Mark::Type>(Field::change)));
      return;
    default: return;
    }
  }

  void take_route(const Event& event) {
    std::optional<core::Route> route = setup_.is_simulated ? route_of(event) : std::nullopt;
    if (!route) return;
    require(route->bandwidth >= 1, "a route has no bandwidth");
    route->latency = std::clamp(route->latency, Time(), never / 64);
    routes_[outward(rail_)] = *route;
  }

  void add_hold_up(Flight& flight) {
    const std::optional<HoldUp> hold_up = std::exchange(state().hold_up, std::nullopt);
    if (!hold_up || hold_up->link != inward(rail_) || hold_up->at != now_) return;
    flight.queued += hold_up->queued;
    flight.paused += hold_up->paused;
  }

  void take_transmit(const Event& event) {
    const auto answer = event.as<core::Posted>(Field::answer);
    const auto frame = listing::frame_of(event);
    if (!frame || (answer != core::Posted::done && answer != core::Posted::started)) return;
    const auto way = event.as<trace::Way>(Field::path);
    const Index index = is_kept() ? add_flight(event, *frame) : none;
    if (spends_credit(way)) credits_.on_spent(outward(rail_), path_of(way), index);
    if (index == none) return;

    if (answer == core::Posted::started) with_rail_[outward(event.as<std::uint64_t>(Field::token))] = index;
    // A question goes out on every rail.
    if (frame->prefix.is_ack_frame_with(core::flag::ask) && std::exchange(asked_in_turn_, peer_) != peer_)
      history_.marks.push_back(mark(Mark::Type::timeout));

    const std::uint64_t key = fingerprint(outward(rail_), event);
    if (const auto early = early_arrivals_.lower_bound(key);
        !setup_.is_simulated && early != early_arrivals_.end() && early->first == key) {
      land(index, early->second.as_duplicate.at, early->second.is_refused);
      early_arrivals_.erase(early);
    } else {
      in_the_air_.emplace(key, now_, index);
    }
  }

  Index add_flight(const Event& event, const core::Frame& frame) {
    const auto index = static_cast<Index>(flights_.size());
    const core::Prefix& prefix = frame.prefix;
    Flight flight{.from = rank_,
                  .to = peer_,
                  .message = message(),
                  .size = event.as<std::uint32_t>(Field::size),
                  .number = prefix.number,
                  .rail = rail_,
                  .type = prefix.type,
                  .flags = prefix.flags,
                  .way = event.as<trace::Way>(Field::path),
                  .sent = now_,
                  .left = now_};
    if (prefix.type == FrameType::fragment) {
      const auto fragment = frame.body<core::FragmentBody>();
      flight.size = fragment.length;
      flight.is_get = fragment.movement == core::Movement::get;
    }
    if (const core::Route* route = routes_.find(outward(rail_))) {
      flight.latency = route->latency;
      flight.passing = std::min(core::transfer_time(flight.size, route->bandwidth), never / 64);
    }
    if (prefix.has(core::flag::numbered)) {
      if (const Index* earlier = by_number_.find(outward(prefix.number))) {
        flights_[*earlier].resent = now_;
        flight.is_resend = true;
        // Its handles may have gone to another message since.
        flight.message = flights_[*earlier].message;
      }
      by_number_[outward(prefix.number)] = index;
    }
    flights_.push_back(flight);
    return index;
  }

  core::RailIndex rail_described_by(const core::Frame& frame) const {
    const std::uint32_t about =
        frame.prefix.type == FrameType::ack ? frame.body<core::AckBody>().about_rail : 0;
    return about != 0 ? static_cast<core::RailIndex>(about - 1) : rail_;
  }

  void take_arrival(const Event& event, bool is_refused) {
    const auto frame = listing::frame_of(event);
    if (frame && !is_refused) credits_.on_grant(outward(rail_described_by(*frame)), frame->prefix, now_);
    state().last_landed = none;
    state().last_arrival = mark(Mark::Type::bad_checksum);
    if (!is_kept()) return;

    const std::uint64_t key = fingerprint(inward(rail_), event);
    const core::Route* route = routes_.find(outward(rail_));
    // Of several transmissions of one frame, this takes the last that could have arrived by now. The earlier
    // ones were probably lost.
    auto flight = in_the_air_.upper_bound({key, now_ - (route != nullptr ? route->latency : Time()), none});
    if (flight != in_the_air_.begin() && std::get<0>(*std::prev(flight)) == key) --flight;
    if (flight != in_the_air_.end() && std::get<0>(*flight) == key) {
      land(state().last_landed = std::get<2>(*flight), now_, is_refused);
      add_hold_up(flights_[state().last_landed]);
      in_the_air_.erase(flight);
    } else if (frame) {
      const bool may_be_duplicate = frame->prefix.has(core::flag::numbered) && !is_refused;
      early_arrivals_.emplace(
          key,
          Arrival{mark(Mark::Type::duplicate),
                  may_be_duplicate ? std::optional(inward(frame->prefix.number)) : std::nullopt, is_refused});
    }
  }

  void land(Index index, Time at, bool is_refused) {
    flights_[index].landed = at;
    flights_[index].fate = is_refused ? Fate::corrupted : Fate::arrived;
  }

  void take_bad_sum() {
    if (state().last_landed != none) {
      flights_[state().last_landed].fate = Fate::corrupted;
      state().last_arrival.message = flights_[state().last_landed].message;
    }
    if (is_kept() && state().last_arrival.type == Mark::Type::bad_checksum)
      history_.marks.emplace_back(state().last_arrival).at = now_;
  }

  History& history_;
  const RunSetup& setup_;
  std::vector<Flight>& flights_;
  Time from_;
  listing::MessageResolver resolver_;
  CreditTracker credits_;
  std::vector<RankState> ranks_;

  core::FlatMap<listing::MessageName, Index> message_by_name_; ///< From 1.
  core::FlatMap<Between, Receive> open_receives_;
  core::FlatMap<Between, Index> open_sends_;
  core::FlatMap<Between, core::Route> routes_;
  core::FlatMap<Between, Index> with_rail_; ///< By transfer id.
  core::FlatMap<Between, Index> by_number_;
  // By fingerprint.
  std::set<std::tuple<std::uint64_t, Time, Index>> in_the_air_;
  std::multimap<std::uint64_t, Arrival> early_arrivals_;

  // Of the event being read.
  Rank rank_ = 0;
  Rank peer_ = 0;
  core::RailIndex rail_ = 0;
  Time turn_{};
  Time now_{};
  std::optional<listing::MessageName> name_;
  std::optional<Rank> asked_in_turn_;
};

/// Puts effects after their causes, and tells the frames that were lost from those that the end overtook.
void settle(History& history) {
  Time longest{};
  for (Flight& flight : history.flights) {
    flight.landed = std::max(flight.landed, flight.sent);
    flight.left = std::min(flight.left, flight.landed);
    if (flight.landed != never) longest = std::max(longest, flight.landed - flight.sent);
  }
  for (Flight& flight : history.flights) {
    if (flight.fate == Fate::under_way &&
        (flight.resent != never || (history.end - flight.left) / 2 > std::max(longest, flight.latency)))
      flight.fate = Fate::lost;
    if (flight.message == none) continue;
    Message& message = history.messages[flight.message];
    message.resends += flight.is_resend ? 1 : 0;
    if (flight.type > FrameType::rendezvous) continue;
    message.first_sent = std::min(message.first_sent, flight.sent);
    if (flight.fate == Fate::arrived) message.first_landed = std::min(message.first_landed, flight.landed);
  }
  for (Message& message : history.messages) message.completed = std::max(message.completed, message.posted);
  std::ranges::stable_sort(history.marks, {}, &Mark::at);
}

void add_firings(History& history, const Details& details, Span window) {
  for (const Details::Firing& firing : details.firings) {
    require(firing.fault < history.setup.faults.size() && firing.rank >= 0 &&
                firing.rank < history.setup.ranks,
            "a fault is unknown");
    const Time at = core::from_seconds(std::max(0.0, 1e-9 * static_cast<double>(firing.at_ns)));
    if (window.holds(at))
      history.marks.push_back({Mark::Type::fault, firing.rank, firing.rank, at, firing.fault});
  }
}

/// A firing has only a rank and a time. Its frame is the one that arrived there then, or was due to.
void find_frames_of_faults(History& history) {
  core::FlatMap<Between, Mark*> by_arrival;
  const auto key = [](Rank rank, Time at) {
    return Between{rank, rank, static_cast<std::uint64_t>(nanoseconds(at))};
  };
  bool has_any = false;
  for (Mark& mark : history.marks) {
    if (!history.is_fault_of(RunSetup::Fault::Target::frames, mark)) continue;
    by_arrival[key(mark.rank, mark.at)] = &mark;
    has_any = true;
  }
  if (!has_any) return;
  for (const Flight& flight : history.flights) {
    for (const Time due : {flight.left + flight.latency, flight.landed}) {
      if (Mark* const* mark = due != never ? by_arrival.find(key(flight.to, due)) : nullptr) {
        (*mark)->peer = flight.from;
        (*mark)->message = flight.message;
      }
    }
  }
}

} // namespace

History read_history(const trace::Trace& trace, const Result& result, RunSetup setup, Span window,
                     std::size_t most_flights) {
  History history{std::move(setup)};
  Reader reader(history, window.from);
  trace::MergedCursor cursor(trace);
  const Event* next = cursor.next();
  while (next != nullptr) {
    if (next->at >= window.until) {
      history.end = window.until;
      break;
    }
    history.is_cut_for_size = sets_the_time(next->kind) && history.flights.size() >= most_flights;
    if (history.is_cut_for_size) break;
    history.end = std::max(history.end, next->at);
    // Only an arrival needs to know what follows it, and copying an event takes time.
    if (next->kind == Kind::arrive) {
      const Event arrival = *next;
      next = cursor.next();
      reader.take(arrival, next != nullptr && next->kind == Kind::bad_sum);
    } else {
      reader.take(*next, false);
      next = cursor.next();
    }
  }
  history.has_whole_trace = next == nullptr;
  reader.finish();

  if (result.details)
    add_firings(history, *result.details,
                {window.from, history.is_cut_for_size ? history.end : window.until});
  align_clocks(history, result.placement);
  settle(history);
  find_frames_of_faults(history);
  return history;
}

} // namespace twinrail::reports::timeline
