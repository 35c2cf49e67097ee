#pragma once

#include "core/link/link_health.hpp"
#include "core/link/link_receiver.hpp"
#include "core/link/link_sender.hpp"

namespace twinrail::core {

/// One rail to one peer: the lowest of the protocol's three layers.
struct Link {
  /// All that it knows while it `is_idle`.
  struct Record {
    RailIndex rail = 0;
    Epoch epoch = 0;
    LinkReceiver::Record in;
    LinkSender::Record out;
    Route route;
    Time last_worked_at{};
    std::uint64_t assigned_bytes = 0;
    std::uint64_t assigned_fragments = 0;
  };

  /// It must not move afterwards.
  Link(Environment& env, LocalRail& local_rail, Rank peer, const Route& rail_route)
      : rail(&local_rail), route(rail_route), out(env, local_rail, peer, route),
        in(env, local_rail, peer, route) {}

  bool is_idle(Time now) const {
    return out.is_idle() && in.is_idle() && health.is_sound() && !has_error && spare_used_until <= now;
  }
  Record record() const {
    return {
        index(),           epoch, in.record(), out.record(), route, health.last_worked_at(), assigned_bytes,
        assigned_fragments};
  }
  void restore(const Record& record) {
    epoch = record.epoch;
    in.restore(record.in);
    out.restore(record.out);
    health.on_worked(record.last_worked_at);
    assigned_bytes = record.assigned_bytes;
    assigned_fragments = record.assigned_fragments;
  }

  RailIndex index() const { return rail_index; }
  Rail& device() const { return *rail->device; }
  const RailParameters& parameters() const { return rail->parameters; }

  Time next_deadline() const {
    return std::min(
        {out.ack_timer.deadline(), out.watchdog.deadline(), out.congestion_alarm(), in.ack_deadline()});
  }

  /// How long from `now` until a frame of this size would arrive, at the declared speeds.
  Time time_to_arrive(Time now, std::uint64_t size) const {
    const Time backlog =
        std::max(rail->busy_until - now, transfer_time(out.bytes_with_rail(), route.bandwidth));
    return backlog + transfer_time(size, route.bandwidth) + route.latency;
  }

  /// Whether it may carry an ack frame for another link's sake. A fast link's timers would otherwise flood a
  /// slow one.
  bool take_spare_capacity(Time now) {
    constexpr std::size_t frame_size = sizeof(Prefix) + offsetof(AckBody, masks);
    const Time spacing = 4 * transfer_time(frame_size, route.bandwidth);
    if (spare_used_until > now + static_cast<int>(max_rails) * spacing) return false;
    spare_used_until = std::max(spare_used_until, now) + spacing;
    return true;
  }

  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(out, in, health, route.can_put, route.can_get, epoch, epoch_to_adopt, owes_answer,
                    has_error, is_peer_gone, carries_traffic);
    fingerprint.add_if_ahead(spare_used_until);
  }

  LocalRail* rail;
  Route route;
  LinkSender out;
  LinkReceiver in;
  LinkHealth health;

  RailIndex rail_index = rail->index;
  Epoch epoch = 0;
  std::optional<Epoch> epoch_to_adopt; ///< The peer has moved on to it.
  bool owes_answer = false;            ///< For the new epoch, which the peer announced on this very link.
  bool has_error = false;              ///< The rail has reported a failure.
  bool is_peer_gone = false;           ///< The rail has reported that the peer's process has ended.
  bool carries_traffic = false;
  Time spare_used_until{};
  // What the scheduler has given it since the set of working links last changed.
  std::uint64_t assigned_bytes = 0;
  std::uint64_t assigned_fragments = 0;
};

} // namespace twinrail::core
