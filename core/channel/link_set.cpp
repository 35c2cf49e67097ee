#include "core/channel/link_set.hpp"

namespace twinrail::core {

LinkSet::LinkSet(Environment& env, Agenda::Entry& entry) : env_(env), entry_(entry) {
  for (LocalRail& rail : env.rails) {
    if (const auto route = rail.device->connect(entry.peer()))
      links_.emplace_back(env, rail, entry.peer(), *route);
  }
  last_for_first_frame_ = links_.data();
  assign_roles();
}

// Choosing links

Link* LinkSet::next_for_first_frame() {
  Link* link = last_for_first_frame_;
  do {
    if (++link == links_.data() + links_.size()) link = links_.data();
    if (link->carries_first_frames && link->out.has_room(true)) return last_for_first_frame_ = link;
  } while (link != last_for_first_frame_);

  for (Link& blocked : links_) {
    if (blocked.carries_first_frames) blocked.out.note_blocked(true);
  }
  return nullptr;
}

void LinkSet::assign_roles() {
  std::uint32_t highest = 0;
  for (const Link& link : links_) {
    if (link.health.is_up()) highest = std::max(highest, link.rail->exclusivity);
  }

  Time lowest_latency = never;
  for (Link& link : links_) {
    link.carries_fragments = link.health.is_up() && link.rail->exclusivity == highest;
    if (link.carries_fragments) lowest_latency = std::min(lowest_latency, link.route.latency);
  }
  for (Link& link : links_) {
    link.carries_first_frames = link.carries_fragments && link.route.latency == lowest_latency;
    link.assigned_bytes = link.assigned_fragments = 0;
  }
}

void LinkSet::refuse_single_copy(Link& link) {
  if (!link.route.can_put && !link.route.can_get) return;
  link.route.can_put = link.route.can_get = false;
  ++env_.counters.single_copy_refusals;
  env_.announce(RailEvent::Type::single_copy_refused, entry_.peer(), link.index(), env_.now);
}

// Finding a link dead

void LinkSet::on_heard(const Link& link) {
  if (links_.size() == 1) return;
  for (Link& other : links_) {
    if (&other != &link) other.health.on_peer_heard_elsewhere();
  }
}

/// Probes every link, because only an answer on another one tells a dead rail from a busy peer.
void LinkSet::on_timeout(Link& link) {
  if (link.health.on_timeout()) {
    if (link.health.missed_probes() >= env_.parameters.max_retries && has_spare_for(link)) condemn(link);
    // Back-off is there to spare a busy peer, and this peer is answering.
    link.out.ack_timer.back_off(0);
    link.out.watchdog.back_off(0);
  }
  probe_all();
}

void LinkSet::probe_all() {
  for (Link& link : links_) {
    if (link.health.is_down()) continue;
    const bool is_about_credit = (link.in.ack_frame_due() & flag::credit) != 0;
    link.in.owe_ack_frame(flag::ask | (is_about_credit ? 0 : flag::ack));
  }
}

bool LinkSet::has_spare_for(const Link& link) const {
  return env_.parameters.reliability && std::ranges::any_of(links_, [&](const Link& other) {
           return &other != &link && other.health.is_up();
         });
}

void LinkSet::on_rail_error(Link& link) {
  link.health.on_rail_error();
  stop_using(link);
}

void LinkSet::condemn(Link& link) {
  link.health.condemn();
  stop_using(link);
}

void LinkSet::stop_using(Link& link) {
  link.carries_fragments = link.carries_first_frames = false;
  needs_repair_ = true;
  env_.agenda.mark_ready(entry_);
}

// Failing over, and coming back

bool LinkSet::repair(Owner& owner) {
  needs_repair_ = false;
  for (Link& link : links_) {
    if (const auto epoch = std::exchange(link.epoch_to_adopt, std::nullopt)) {
      env_.reach(State::epoch_adopted);
      restart(link, *epoch, owner);
      bring_up(link);
      link.in.owe_ack_frame(flag::answer | flag::ack);
    }
  }
  if (is_peer_unreachable()) return false;
  for (Link& link : links_) {
    if (link.health.is_failing()) fail_over(link, owner);
  }
  assign_roles();
  return true;
}

/// With several rails, one that only timed out or that failed a while ago may work by now. So the peer is
/// unreachable only if each has reported a failure since the last of them went down.
bool LinkSet::is_peer_unreachable() const {
  if (!env_.parameters.reliability || links_.size() == 1)
    return std::ranges::any_of(links_, [](const Link& link) { return link.health.has_error(); });
  return std::ranges::all_of(
      links_, [](const Link& link) { return link.health.state() == LinkHealth::State::down_errored; });
}

void LinkSet::fail_over(Link& link, Owner& owner) {
  if (has_spare_for(link)) {
    ++env_.counters.failovers;
    env_.announce(RailEvent::Type::failover, entry_.peer(), link.index(), link.health.last_worked_at());
  }
  restart(link, link.epoch + 1, owner);
  owner.on_link_down();
  // A rail that answers probes and still loses frames is probed less often each time.
  const std::uint32_t earlier_outages = link.health.take_down();
  link.out.ack_timer.back_off(earlier_outages);
  if (earlier_outages == 0) link.in.owe_ack_frame(flag::ask | flag::ack);

  if (!std::ranges::all_of(links_, [](const Link& other) { return other.health.is_down(); })) return;
  env_.reach(State::no_rail_up);
  for (Link& other : links_) {
    other.health.forget_error();
    other.in.owe_ack_frame(flag::ask | flag::ack);
  }
}

const Link& LinkSet::last_to_work() const {
  return *std::ranges::max_element(links_, {}, [](const Link& link) {
    return std::pair(!link.health.is_down(), link.health.last_worked_at());
  });
}

bool LinkSet::admits_other(Link& link, Epoch epoch) {
  const auto ahead = static_cast<std::int16_t>(epoch - link.epoch);
  if (ahead < 0 || !env_.parameters.reliability) {
    ++env_.counters.stale_frames;
    return false;
  }
  if (ahead > 0) {
    // The peer has given the link up, and this frame shows that it works again. The rail cannot be reopened
    // from within its poll.
    link.epoch_to_adopt = epoch;
    needs_repair_ = true;
    return false;
  }
  bring_up(link);
  return true;
}

void LinkSet::bring_up(Link& link) {
  const bool was_down = link.health.is_down();
  link.health.bring_up();
  if (!was_down) return;
  ++env_.counters.rails_restored;
  env_.announce(RailEvent::Type::rail_restored, entry_.peer(), link.index(), link.health.last_worked_at());
  link.health.on_worked(env_.now);
  assign_roles();
}

void LinkSet::restart(Link& link, Epoch epoch, Owner& owner) {
  link.device().reopen(entry_.peer(), epoch);
  owner.reclaim_frames(link);
  link.out = LinkSender(env_, *link.rail, entry_.peer(), link.route);
  link.in.restart();
  link.epoch = epoch;
}

void LinkSet::check_invariants(InvariantCheck& check) const {
  for (const Link& link : links_) {
    link.out.check_invariants(check);
    check.require(!link.health.is_failing() && !link.epoch_to_adopt,
                  "a link was marked for repair and left so");
    check.require(link.health.is_up() || (!link.carries_fragments && link.out.any_in_flight() == nullptr),
                  "a link that is down carries frames");
    for (const Path path : {Path::queue, Path::ring})
      check.require(!precedes(link.in.freed(path), link.in.total(path)),
                    "a link returns credits for buffers that it has not freed");
  }
  const bool has_link_up = std::ranges::any_of(links_, [](const Link& link) { return link.health.is_up(); });
  check.require(!has_link_up || std::ranges::any_of(links_, &Link::carries_first_frames),
                "a link is up, and none carries messages");
}

} // namespace twinrail::core
