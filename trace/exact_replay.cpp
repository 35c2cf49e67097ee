#include "trace/exact_replay.hpp"

#include <deque>
#include <set>
#include <unordered_map>

#include "core/containers/flat_map.hpp"

namespace twinrail::trace {
namespace {

using core::Posted;
using core::Rank;

void require(bool is_possible, const char* what) {
  if (!is_possible) throw BadTrace(std::string("it is damaged: ") + what);
}

/// Thrown through the core, which is then only looked at. `catch throw` in a debugger stops at the decision.
struct Diverged {
  std::optional<Event> actual;
  std::vector<core::LinkStatus> links;
  std::string policy_failure;
};

/// One stream's events, as the endpoints that are being replayed use them up.
class Recording {
public:
  Recording(const Trace& trace, std::uint32_t stream) : cursor_(trace, stream) {}

  std::uint64_t position() const { return cursor_.position(); }
  const Event* peek() const { return cursor_.get(); }
  /// The events that came before what is happening now.
  std::uint64_t events_before() const { return cursor_.position() - (is_recorded_turn_ ? 0 : 1); }

  /// Valid until the next call.
  const Event& take() {
    taken_ = *peek();
    do {
      cursor_.advance();
    } while (peek() != nullptr && is_remark(peek()->kind));
    return taken_;
  }

  /// Null if the recorded turn has nothing more.
  const Event* next_in_turn() const {
    return is_recorded_turn_ && peek() != nullptr && !sets_the_time(peek()->kind) ? peek() : nullptr;
  }

  /// In a turn that the recording does not have, any decision differs from it.
  void begin_turn(Rank rank, core::Time now, bool is_recorded) {
    is_recorded_turn_ = is_recorded;
    actual_.rank = rank;
    actual_.at = now;
  }

  /// Returns the recorded event, which has the answer, if the core has decided as it did then.
  template <Kind K> const Event& decide(core::Bytes header, auto... values) {
    static_assert(sizeof...(values) == layout_of(K).compared);
    actual_.kind = K;
    const Field* field = layout_of(K).storage.data();
    ((actual_[*field++] = static_cast<std::int64_t>(values)), ...);
    if constexpr (layout_of(K).has_header) actual_.header.assign(header);
    if (next_in_turn() != nullptr && actual_.agrees_with(*peek(), layout_of(K).compared)) return take();
    for (const Field answer : layout_of(K).fields().subspan(layout_of(K).compared))
      actual_[answer] = Event::unknown;
    throw Diverged{actual_};
  }

private:
  Cursor cursor_;
  Event taken_;
  Event actual_;
  bool is_recorded_turn_ = true;
};

/// Answers as the recorded rail did, and checks that the trace asks nothing of the core that no rail could.
class RecordedRail final : public core::Rail {
public:
  RecordedRail(Recording& recording, Rank ranks, std::int64_t index)
      : recording_(recording), ranks_(ranks), index_(index) {}

  std::optional<core::Route> connect(Rank peer) override {
    constexpr core::Time longest = std::chrono::hours(4);
    const Event& event = decide<Kind::connect>(peer);
    const auto route = route_of(event);
    require(!route || (route->bandwidth > 0 && route->bandwidth < 1e30 &&
                       std::min(route->latency, route->jitter) >= core::Time() &&
                       std::max(route->latency, route->jitter) <= longest),
            "a route is impossible");
    return route;
  }
  Posted try_send(const core::Outbound& frame) override { return transmit(frame, Way::queue, 0); }
  Posted try_write(const core::Outbound& frame, core::Key /*ring*/, std::uint32_t slot) override {
    return transmit(frame, Way::ring, slot);
  }
  Posted try_put(const core::Outbound& frame, core::RemoteAddress /*to*/) override {
    return transmit(frame, Way::put, 0);
  }
  Posted try_ack(Rank peer, core::Bytes header) override { return transmit({peer, header}, Way::ack, 0); }
  Posted try_control(Rank peer, core::Bytes header) override {
    return transmit({peer, header}, Way::control, 0);
  }
  Posted try_probe(Rank peer, core::Bytes header) override { return transmit({peer, header}, Way::probe, 0); }
  Posted try_get(Rank peer, core::RemoteAddress /*from*/, core::MutableBytes to,
                 core::TransferId id) override {
    const Posted answer = answer_in(decide<Kind::get>(peer, to.size, id));
    if (answer == Posted::started) getting_from_.insert(peer);
    return answer;
  }
  core::Key make_ring(Rank peer) override { return decide<Kind::make_ring>(peer).as<core::Key>(Field::key); }
  core::Key expose(Rank peer, core::Bytes range, core::Access access) override {
    return decide<Kind::expose>(peer, range.size, access).as<core::Key>(Field::key);
  }
  void revoke(core::Key key) override { decide<Kind::revoke>(key); }
  void release(core::Key key) override { decide<Kind::release>(key); }
  bool peer_is_busy(Rank peer) override { return decide<Kind::ask_busy>(peer)[Field::answer] != 0; }
  void reopen(Rank peer, core::Epoch epoch) override {
    decide<Kind::reopen>(peer, epoch);
    borrowed_.erase(borrowed_.lower_bound({peer, INT64_MIN}), borrowed_.upper_bound({peer, INT64_MAX}));
  }

  void poll(core::RailListener& listener) override {
    while (recording_.next_in_turn() != nullptr && category_of(recording_.peek()->kind) == Category::news &&
           (*recording_.peek())[Field::rail] == index_) {
      // A copy, since the listener's decisions take events too.
      tell(Event(recording_.take()), listener);
    }
  }

private:
  template <Kind K> const Event& decide(auto... values) {
    return recording_.decide<K>({}, index_, values...);
  }

  static Posted answer_in(const Event& event) {
    require(event[Field::answer] >= 0 && event[Field::answer] <= static_cast<int>(Posted::failed),
            "an answer is unknown");
    return event.as<Posted>(Field::answer);
  }

  Posted transmit(const core::Outbound& frame, Way way, std::uint32_t slot) {
    const Event& event = recording_.decide<Kind::transmit>(frame.header, index_, frame.peer, way, frame.lane,
                                                           slot, frame.payload.size);
    const Posted answer = answer_in(event);
    require(answer != Posted::refused || way == Way::put, "a frame was refused");
    require(answer != Posted::started || spends_credit(way), "a header was borrowed");
    // Tokens are the core's own business, and need not be those of the recording.
    if (answer == Posted::started) borrowed_[{frame.peer, event[Field::token]}] = frame.id;
    return answer;
  }

  void tell(const Event& event, core::RailListener& listener) {
    require(event[Field::peer] >= 0 && event[Field::peer] < ranks_, "a peer is no rank");
    const auto peer = event.as<Rank>(Field::peer);
    static_assert(kinds_in(Category::news) == 7);
    switch (event.kind) {
    case Kind::arrive:
      require(event[Field::size] >= 0 && event[Field::size] <= INT32_MAX, "a frame is too large");
      return listener.on_frame({peer,
                                event.header.bytes(),
                                {nullptr, event.as<std::uint64_t>(Field::size)},
                                false,
                                event.as<std::uint32_t>(Field::marked)});
    case Kind::discard:
      return listener.on_discarded(
          {peer, event.as<core::Epoch>(Field::epoch), path_of(event.as<Way>(Field::path)),
           event.as<core::Sequence>(Field::position), event.as<std::uint32_t>(Field::size)});
    case Kind::gone: return listener.on_peer_gone(peer);
    case Kind::sent: {
      const auto borrowed = borrowed_.extract({peer, event[Field::token]});
      require(!borrowed.empty(), "a frame left that was never sent");
      return listener.on_sent(peer, borrowed.mapped());
    }
    case Kind::got:
      require(getting_from_.contains(peer), "a get ended that never began");
      return listener.on_got(peer, event.as<core::TransferId>(Field::token));
    case Kind::room: return listener.on_room(peer);
    default: return listener.on_failure(peer);
    }
  }

  Recording& recording_;
  Rank ranks_;
  std::int64_t index_;
  std::map<std::pair<Rank, std::int64_t>, core::TransferId> borrowed_;
  std::set<Rank> getting_from_;
};

/// One rank's endpoint, with the trace in place of its workload and its rails.
class ReplayedRank final : private core::Observer, private core::ChecksumHook {
public:
  ReplayedRank(Recording& recording, core::EndpointConfig config)
      : recording_(recording), rank_(config.self), endpoint_(attach(std::move(config))) {}

  /// Plays a turn and the calls that follow it.
  void play_turn() {
    try {
      feed_turn();
    } catch (Diverged& diverged) {
      const Event* event = diverged.actual ? &*diverged.actual : recording_.next_in_turn();
      if (event != nullptr && std::ranges::count(layout_of(event->kind).fields(), Field::peer) > 0)
        diverged.links = endpoint_.status_of_links(event->as<Rank>(Field::peer));
      diverged.policy_failure = endpoint_.policy_failure();
      throw;
    }
  }

private:
  void feed_turn() {
    const Event& turn = recording_.take();
    const core::Time now = turn.at;
    require(now >= now_, "time goes backwards");
    const core::Time overdue = turn.kind == Kind::timer ? turn.as<core::Time>(Field::overdue) : core::Time();
    require(overdue >= core::Time() && overdue <= now, "a timer is impossible");
    run_early_timers(now - overdue);
    recording_.begin_turn(rank_, now_ = now, true);
    endpoint_.progress(now);
    collect();
    while (recording_.next_in_turn() != nullptr) play_call();
  }

  core::EndpointConfig attach(core::EndpointConfig config) {
    for (core::RailBinding& binding : config.rails)
      binding.device = &rails_.emplace_back(recording_, config.ranks, std::ssize(rails_));
    config.observer = this;
    config.checksum_hook = this;
    return config;
  }

  /// Runs the timers that today's core has set earlier than any in the recording. They would otherwise run
  /// late, and the difference would not show.
  void run_early_timers(core::Time before) {
    for (core::Time due; (due = std::max(endpoint_.next_deadline(), now_)) < before;
         now_ = due + core::Time(1)) {
      recording_.begin_turn(rank_, due, false);
      endpoint_.progress(due);
      collect();
    }
  }

  /// A session collects after every turn and every call, so the replay does too.
  void collect() {
    while (const core::Status* status = endpoint_.collect_any()) {
      const core::Envelope& envelope = status->envelope;
      recording_.decide<Kind::complete>({}, status->cookie, envelope.peer, envelope.tag, envelope.context,
                                        status->length, status->ordinal, status->error);
    }
  }

  void play_call() {
    const Kind kind = recording_.peek()->kind;
    static_assert(kinds_in(Category::call) == 7);
    if (category_of(kind) != Category::call) throw Diverged{};
    const Event& call = recording_.take();
    const core::Envelope envelope = call.envelope();
    const auto size = call.as<std::uint64_t>(Field::size);
    const auto request = call.as<std::uint64_t>(Field::request);
    const core::WideTag ignore = call[Field::ignore];
    switch (kind) {
    case Kind::send:
      endpoint_.send(envelope, {nullptr, size}, call.as<core::SendMode>(Field::mode), request,
                     call.as<std::uint64_t>(Field::immediate));
      break;
    case Kind::receive:
      receives_[request] = endpoint_.receive(envelope, {nullptr, size}, request, ignore);
      break;
    case Kind::probe: receives_[request] = endpoint_.probe(envelope, request); break;
    case Kind::claim: receives_[request] = endpoint_.claim(envelope, request, ignore); break;
    case Kind::fetch: endpoint_.receive_claimed(receives_[request], {nullptr, size}); break;
    case Kind::cancel: endpoint_.cancel(receives_[request]); break;
    default: endpoint_.flush_acks();
    }
    collect();
  }

  void on_placed(std::uint64_t /*cookie*/, std::uint64_t /*offset*/, std::uint64_t /*length*/) override {}
  void on_rail_event(const core::RailEvent& event) override {
    recording_.decide<Kind::announce>({}, event.rail, event.peer, event.type);
  }

  bool holds(Part part, bool /*is_right*/) override {
    const Event* next = recording_.peek();
    const bool was_wrong =
        next != nullptr && next->kind == Kind::bad_sum && next->as<Part>(Field::part) == part;
    if (was_wrong) recording_.take();
    return !was_wrong;
  }

  Recording& recording_;
  Rank rank_;
  core::Time now_{};
  std::deque<RecordedRail> rails_;
  core::FlatMap<std::uint64_t, core::RequestId> receives_; ///< By the number that the recording has for each.
  core::Endpoint endpoint_;
};

void play(Recording& recording, Rank rank_count, const EndpointFactory& configure) {
  std::unordered_map<Rank, ReplayedRank> ranks;
  while (const Event* event = recording.peek()) {
    require(sets_the_time(event->kind) && event->rank >= 0 && event->rank < rank_count,
            "a turn is no rank's");
    if (event->kind == Kind::start) {
      recording.take();
    } else {
      auto rank = ranks.find(event->rank);
      if (rank == ranks.end()) rank = ranks.try_emplace(event->rank, recording, configure(event->rank)).first;
      rank->second.play_turn();
    }
  }
}

} // namespace

ExactReplay replay_exactly(const Trace& trace, Rank ranks, const EndpointFactory& configure) {
  ExactReplay replay;
  for (const std::uint32_t stream : trace.streams()) {
    Recording recording(trace, stream);
    try {
      play(recording, ranks, configure);
    } catch (const std::invalid_argument& misuse) {
      require(false, misuse.what());
    } catch (const Diverged& diverged) {
      // A process that was stopped in the middle of a turn never made its next decision.
      if (recording.peek() != nullptr || trace.why_cut_short().empty()) {
        const Event* expected = recording.next_in_turn();
        replay.divergences.push_back({stream, recording.events_before(),
                                      expected != nullptr ? std::optional(*expected) : std::nullopt,
                                      diverged.actual, diverged.links, diverged.policy_failure});
      }
    }
    replay.events += recording.position();
  }
  return replay;
}

} // namespace twinrail::trace
