#include "reports/timeline/breakdown.hpp"

#include <fmt/core.h>

#include <numeric>
#include <span>

#include "reports/json.hpp"
#include "reports/timeline/bottleneck.hpp"
#include "reports/timeline/gauges.hpp"

namespace twinrail::reports::timeline {
namespace {

using core::FrameType;
using Fate = Flight::Fate;

Time& share(Shares& shares, Cause cause) { return shares[static_cast<std::size_t>(cause)]; }

/// Items by a key, each group in its original order.
template <class Key> class Groups {
public:
  template <class Item> Groups(const std::vector<Item>& items, auto key_of) {
    entries_.reserve(items.size());
    for (const Item& item : items) entries_.emplace_back(key_of(item), entries_.size());
    std::ranges::sort(entries_);
  }

  using Entry = std::pair<Key, Index>;
  std::span<const Entry> all() const { return entries_; }
  std::span<const Entry> operator[](const Key& key) const {
    return {std::ranges::lower_bound(entries_, key, {}, &Entry::first),
            std::ranges::upper_bound(entries_, key, {}, &Entry::first)};
  }

private:
  std::vector<Entry> entries_;
};

using Pair = std::pair<Rank, Rank>;

void charge_wire(Time whole, Time queued, Time paused, Shares& shares) {
  share(shares, Cause::wire) += whole - queued - paused;
  share(shares, Cause::queueing) += queued;
  share(shares, Cause::pause) += paused;
}

/// What holds back all messages from one rank to another, while there are any. The first five are disjoint.
struct Channel {
  TimeSet unattended; ///< The receiver wants nothing of this sender, or one of the two computes.
  TimeSet busy;
  TimeSet recovering;
  TimeSet starved;
  TimeSet idle;
  TimeSet receiver_away;
  TimeSet starved_backwards;
  // No byte reaches the receiver, because the next one has been held up in the network. These are disjoint.
  TimeSet paused;
  TimeSet queued;
  // The parts of those that are in `busy`.
  TimeSet busy_paused;
  TimeSet busy_queued;

  void charge(const TimeSet& time, Cause if_idle, Shares& shares) const {
    share(shares, Cause::match) += unattended.length_within(time);
    charge_wire(busy.length_within(time), busy_queued.length_within(time), busy_paused.length_within(time),
                shares);
    share(shares, Cause::recovery) += recovering.length_within(time);
    share(shares, Cause::credits) += starved.length_within(time);
    share(shares, if_idle) += idle.length_within(time);
  }
};

class TimeAttribution {
public:
  explicit TimeAttribution(const History& history)
      : history_(history),
        flights_by_pair_(history.flights, [](const Flight& flight) { return Pair(flight.from, flight.to); }),
        flights_by_message_(history.flights, [](const Flight& flight) { return flight.message; }),
        receives_(history.receives,
                  [](const Activity& activity) { return Pair(activity.peer, activity.rank); }) {
    const Groups<Rank> computations(history.computations,
                                    [](const Activity& activity) { return activity.rank; });
    for (Rank rank = 0; rank < history.setup.ranks; ++rank) {
      computing_.push_back(time_of(history.computations, computations[rank]));
      open_to_any_.push_back(time_of(history.receives, receives_[{core::any_source, rank}]));
    }
  }

  std::vector<Shares> run() const {
    const std::vector<Message>& messages = history_.messages;
    std::vector<Shares> shares(messages.size());
    const Groups<Pair> by_pair(
        messages, [](const Message& message) { return Pair(message.name.from, message.name.to); });
    for (auto rest = by_pair.all(); !rest.empty();) {
      const Pair pair = rest.front().first;
      const auto group = by_pair[pair];
      rest = rest.subspan(group.size());
      std::vector<Span> lives;
      for (const auto& [key, index] : group) {
        if (messages[index].is_delivered())
          lives.push_back({messages[index].posted, messages[index].completed});
      }
      if (lives.empty()) continue;
      const Channel channel = channel_of(pair, TimeSet(std::move(lives)));
      for (const auto& [key, index] : group) {
        if (messages[index].is_delivered()) shares[index] = shares_of(index, channel);
      }
    }
    return shares;
  }

private:
  static TimeSet time_of(const std::vector<Activity>& activities, auto group) {
    std::vector<Span> spans;
    spans.reserve(group.size());
    for (const auto& [key, index] : group) spans.push_back(activities[index].span);
    return TimeSet(std::move(spans));
  }

  /// A transport's own repair shows only as a frame that is at least a round trip late.
  Span repair_of(const Flight& flight) const {
    const bool is_late = history_.setup.rails[flight.rail].loses_packets && flight.fate == Fate::arrived &&
                         !flight.is_get && flight.landed - flight.left >= 3 * flight.latency;
    return {flight.left + flight.latency, is_late ? flight.landed : -never};
  }

  /// While it queues for the links, or its bytes pass.
  Span occupation_by(const Flight& flight) const {
    const bool ends_at_receiver = flight.fate == Fate::arrived &&
                                  (history_.setup.is_simulated || flight.is_get) &&
                                  repair_of(flight).until == -never;
    return {flight.sent, ends_at_receiver ? flight.landed - flight.latency : flight.left};
  }

  /// A frame is missed until its resend, and a report until any later frame arrives in its place.
  void add_losses(Pair pair, std::vector<Span>& losses) const {
    const auto flights = flights_by_pair_[pair];
    Time next_arrival = never;
    for (auto entry = flights.rbegin(); entry != flights.rend(); ++entry) {
      const Flight& flight = history_.flights[entry->second];
      if (flight.fate == Fate::arrived) next_arrival = std::min(next_arrival, flight.landed);
      if (flight.has_failed())
        losses.push_back({flight.sent, flight.type == FrameType::ack ? next_arrival : flight.resent});
      if (const Span repair = repair_of(flight); repair.until != -never) losses.push_back(repair);
    }
  }

  TimeSet starvation_of(Pair pair) const {
    std::vector<Holding> credits;
    for (const auto& [key, index] : flights_by_pair_[pair]) {
      const Flight& flight = history_.flights[index];
      if (holds_credit(flight)) credits.push_back({flight.rail, {flight.sent, flight.credit_back}});
    }
    std::vector<Span> starved;
    for (const Level& level : levels_of(credits)) {
      if (level.count >= history_.setup.rails[level.owner].parameters.receive_credits)
        starved.push_back(level.span);
    }
    return TimeSet(std::move(starved));
  }

  /// In a stream, some frame is nearly always in a queue. That costs nothing while another's bytes arrive.
  void add_hold_ups(Pair pair, Channel& channel) const {
    std::vector<Span> passing;
    std::vector<Span> paused;
    std::vector<Span> queued;
    for (const auto& [key, index] : flights_by_pair_[pair]) {
      const Flight& flight = history_.flights[index];
      if (flight.landed == never || flight.type == FrameType::ack) continue;
      const Time through = flight.landed - flight.passing;
      passing.push_back({through, flight.landed});
      if (flight.paused > Time()) paused.push_back({through - flight.paused, through});
      if (flight.queued > Time())
        queued.push_back({through - flight.paused - flight.queued, through - flight.paused});
    }
    if (paused.empty() && queued.empty()) return;
    const TimeSet explained = TimeSet(std::move(passing)) | channel.receiver_away;
    channel.paused = TimeSet(std::move(paused)) - explained;
    channel.queued = TimeSet(std::move(queued)) - explained - channel.paused;
    channel.busy_paused = channel.paused & channel.busy;
    channel.busy_queued = channel.queued & channel.busy;
  }

  Channel channel_of(Pair pair, const TimeSet& live) const {
    const auto sender = static_cast<std::size_t>(pair.first);
    const auto receiver = static_cast<std::size_t>(pair.second);
    const Pair backwards(pair.second, pair.first);
    std::vector<Span> occupied;
    for (const auto& [key, index] : flights_by_pair_[pair]) {
      if (const Flight& flight = history_.flights[index]; flight.type != FrameType::ack)
        occupied.push_back(occupation_by(flight));
    }
    std::vector<Span> losses;
    add_losses(pair, losses);
    add_losses(backwards, losses);

    Channel channel;
    channel.receiver_away = (live - time_of(history_.receives, receives_[pair]) - open_to_any_[receiver]) |
                            (live & computing_[receiver]);
    channel.unattended = channel.receiver_away | (live & computing_[sender]);
    channel.idle = live - channel.unattended;
    const auto claim = [&](const TimeSet& time) {
      return std::exchange(channel.idle, channel.idle - time) & time;
    };
    channel.busy = claim(TimeSet(std::move(occupied)));
    channel.recovering = claim(TimeSet(std::move(losses)));
    channel.starved = claim(starvation_of(pair));
    channel.starved_backwards = starvation_of(backwards);
    add_hold_ups(pair, channel);
    return channel;
  }

  /// What a message's own frames say of it.
  struct MessageTimes {
    Span clearing{never, never};     ///< Matched, and its clear-to-send has not left.
    Span fragmenting{never, -never}; ///< Cleared, and fragments have not left.
    std::vector<Span> travelling;
    std::vector<Span> in_the_air; ///< Also queueing, or waiting to be polled.
    std::vector<Span> missed;
  };

  MessageTimes course_of(Index index) const {
    const Message& message = history_.messages[index];
    MessageTimes course;
    for (const auto& [key, position] : flights_by_message_[index]) {
      const Flight& flight = history_.flights[position];
      if (flight.type == FrameType::fragment && !flight.is_resend) course.fragmenting.until = flight.sent;
      if (flight.type == FrameType::clear_to_send && !flight.is_resend)
        course.clearing = {std::max(message.first_landed, message.asked_for), flight.sent};
      if (flight.resent != never) course.missed.push_back({flight.sent, flight.resent});
      if (flight.fate != Fate::arrived) continue;

      if (flight.type == FrameType::clear_to_send)
        course.fragmenting.from = std::min(course.fragmenting.from, flight.landed);
      const Span repair = repair_of(flight);
      if (repair.until != -never) course.missed.push_back(repair);
      course.travelling.push_back({flight.sent, flight.sent + flight.latency});
      course.in_the_air.push_back({flight.sent, repair.until != -never ? repair.from : flight.landed});
    }
    return course;
  }

  /// Each rule takes its time from what the earlier ones have left.
  Shares shares_of(Index index, const Channel& channel) const {
    const Message& message = history_.messages[index];
    MessageTimes course = course_of(index);
    Shares shares{};
    TimeSet left({Span{message.posted, message.completed}});
    const auto claim = [&](const TimeSet& time) { return std::exchange(left, left - time) & time; };

    // Its receive may be late only because the receiver waits for a message that was lost.
    const TimeSet unexpected = claim(TimeSet({Span{message.first_landed, message.asked_for}}));
    share(shares, Cause::recovery) = channel.recovering.length_within(unexpected);
    share(shares, Cause::match) = unexpected.length() - share(shares, Cause::recovery);

    channel.charge(claim(TimeSet({{message.posted, message.first_sent}, course.fragmenting})), Cause::buffer,
                   shares);

    share(shares, Cause::wire) += claim(TimeSet(std::move(course.travelling))).length();
    const TimeSet delayed = claim(TimeSet(std::move(course.in_the_air)));
    const Time unpolled = channel.receiver_away.length_within(delayed);
    share(shares, Cause::match) += unpolled;
    charge_wire(delayed.length() - unpolled, channel.queued.length_within(delayed),
                channel.paused.length_within(delayed), shares);

    share(shares, Cause::recovery) += claim(TimeSet(std::move(course.missed))).length();
    share(shares, Cause::credits) += claim(TimeSet({course.clearing}) & channel.starved_backwards).length();
    channel.charge(left, Cause::wire, shares);
    return shares;
  }

  const History& history_;
  Groups<Pair> flights_by_pair_;
  Groups<Index> flights_by_message_;
  Groups<Pair> receives_; ///< By the sender wanted, and the receiver.
  // By rank.
  std::vector<TimeSet> computing_;
  std::vector<TimeSet> open_to_any_;
};

std::string sentence_for(const Breakdown& breakdown, double total_ns) {
  constexpr std::array phrases{"waiting for a match", "waiting for credits", "waiting for a buffer",
                               "on the wire",         "in recovery",         "in switches' queues",
                               "held by pauses"};
  const auto largest = static_cast<std::size_t>(breakdown.largest);
  const std::string governor = breakdown.largest == Cause::match ? "when the workload receives and computes"
                               : breakdown.parameter.empty()     ? "the real transport"
                                                                 : breakdown.parameter;
  return fmt::format("{:.0f}% {}, governed by {}", 100 * breakdown.total_ns[largest] / total_ns,
                     phrases[largest], governor);
}

} // namespace

Breakdown break_down(const History& history, const Result& result) {
  Breakdown breakdown{TimeAttribution(history).run()};
  breakdown.delivered =
      static_cast<std::uint64_t>(std::ranges::count_if(history.messages, &Message::is_delivered));
  auto& totals = breakdown.total_ns;
  for (const Shares& shares : breakdown.shares) {
    for (std::size_t cause = 0; cause < shares.size(); ++cause)
      totals[cause] += static_cast<double>(shares[cause].count());
  }
  for (double& total : totals) total /= 1000;
  breakdown.largest = static_cast<Cause>(std::ranges::max_element(totals) - totals.begin());
  if (const double sum = std::reduce(totals.begin(), totals.end()); sum > 0) {
    breakdown.parameter = bottleneck_of(breakdown.largest,
                                        totals[static_cast<std::size_t>(breakdown.largest)], history, result);
    breakdown.sentence = sentence_for(breakdown, sum);
    if (result.outcome != Outcome::completed) breakdown.sentence += " (delivered messages only)";
  }
  return breakdown;
}

std::string to_json(const Breakdown& breakdown, int indent) {
  Json json{{"version", format_version}, {"messages", breakdown.delivered}};
  for (std::size_t cause = 0; cause < cause_names.size(); ++cause)
    json["total_ns"][std::string(cause_names[cause])] = breakdown.total_ns[cause];
  if (!breakdown.sentence.empty()) {
    json["largest"] = cause_names[static_cast<std::size_t>(breakdown.largest)];
    json["summary"] = breakdown.sentence;
  }
  if (!breakdown.parameter.empty()) json["parameter"] = breakdown.parameter;
  return text_of(json, indent);
}

} // namespace twinrail::reports::timeline
