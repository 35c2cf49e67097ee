#include "core/channel/link_set.hpp"

namespace twinrail::core {

void LinkSet::connect() {
  links_.clear();
  for (LocalRail& rail : env_.rails) {
    if (const auto route = rail.device->connect(entry_.peer()))
      links_.emplace_back(env_, rail, entry_.peer(), *route).out.start();
  }
  assign_roles();
  last_for_first_frame_ = 0;
}

bool LinkSet::is_idle() const {
  return !needs_repair_ &&
         std::ranges::all_of(links_, [this](const Link& link) { return link.is_idle(env_.now); });
}

void LinkSet::save(Record& record) const {
  record.links.resize(links_.size());
  std::ranges::transform(links_, record.links.begin(), &Link::record);
  record.last_for_first_frame = last_for_first_frame_;
}

void LinkSet::restore(const Record& record) {
  links_.clear();
  for (const Link::Record& link : record.links)
    links_.emplace_back(env_, env_.rails[link.rail], entry_.peer(), link.route);
  assign_roles();
  for (std::size_t i = 0; i < links_.size(); ++i) links_[i].restore(record.links[i]);
  last_for_first_frame_ = record.last_for_first_frame;
}

// Choosing links

Link* LinkSet::choose_for_first_frame(std::uint64_t size) {
  std::array<Time, max_rails> times{};
  Time best = never;
  Time acceptable = never;
  for (std::size_t i = 0; i < links_.size(); ++i) {
    const Link& link = links_[i];
    times[i] = link.carries_traffic
                   ? link.time_to_arrive(env_.now, sizeof(Prefix) + std::min<std::uint64_t>(
                                                                        size, link.parameters().eager_limit))
                   : never;
    if (times[i] >= best) continue;
    best = times[i];
    // If the best link is out of credits, more are about one latency away. A slower link is worth taking only
    // within that time.
    acceptable = best + link.route.latency;
  }

  // Equal links take turns.
  std::optional<std::size_t> chosen;
  for (std::size_t turn = 1; turn <= links_.size(); ++turn) {
    const std::size_t i = (last_for_first_frame_ + turn) % links_.size();
    if (links_[i].carries_traffic && times[i] <= acceptable && links_[i].out.has_room(true) &&
        (!chosen || times[i] < times[*chosen]))
      chosen = i;
  }
  if (chosen) return &links_[last_for_first_frame_ = static_cast<std::uint8_t>(*chosen)];

  for (std::size_t i = 0; i < links_.size(); ++i) {
    if (links_[i].carries_traffic && times[i] <= acceptable) links_[i].out.note_blocked(true);
  }
  return nullptr;
}

Link* LinkSet::for_control(bool needs_room) {
  const auto time_on = [](const Link& link) {
    return link.route.latency + transfer_time(max_data_header, link.route.bandwidth);
  };
  Link* quickest = sole_carrier_;
  for (Link& link : links_) {
    if (sole_carrier_ == nullptr && link.carries_traffic &&
        (quickest == nullptr || time_on(link) < time_on(*quickest)))
      quickest = &link;
  }
  return quickest != nullptr && (!needs_room || quickest->out.has_room_for_control()) ? quickest : nullptr;
}

void LinkSet::assign_roles() {
  all_send_inline_ = std::ranges::all_of(links_, [](const Link& link) { return link.route.sends_inline; });
  std::uint32_t highest = 0;
  for (const Link& link : links_) {
    if (link.health.is_up()) highest = std::max(highest, link.rail->exclusivity);
  }
  std::size_t carriers = 0;
  sole_carrier_ = nullptr;
  for (Link& link : links_) {
    link.carries_traffic = link.health.is_up() && link.rail->exclusivity == highest;
    if (link.carries_traffic) sole_carrier_ = ++carriers == 1 ? &link : nullptr;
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

void LinkSet::on_timeout(Link& link) {
  // A probe waits behind the data, so it cannot tell a slow link from a dead one. An ask does not wait. It
  // goes on the other links too, because only an answer there tells a dead rail from a busy peer.
  if (links_.size() > 1 || link.out.probe_due == 0) ask(link);
  for (Link& other : links_) {
    if (&other != &link && !other.health.is_down() && other.take_spare_capacity(env_.now)) ask(other);
  }

  if (!link.health.on_timeout(env_.now)) return;
  const std::uint32_t missed = link.health.missed_asks();
  const bool is_silent_for_long = env_.now - link.health.silent_since() >= link.out.failover_timeout();
  if (missed >= env_.parameters.max_retries && is_silent_for_long && has_spare_for(link)) condemn(link);
  // Back-off is there to spare a busy peer, and this peer is answering.
  if (missed > env_.parameters.max_retries) return;
  link.out.ack_timer.back_off(0);
  link.out.watchdog.back_off(0);
}

void LinkSet::ask(Link& link) const {
  const bool is_about_credit = ((link.in.ack_frame_due() | link.out.probe_due) & flag::credit) != 0;
  link.in.owe_ack_frame(flag::ask | (is_about_credit ? flag::credit : flag::ack) |
                        (doubts_answers() ? flag::everywhere : 0));
}

void LinkSet::ask_everywhere() {
  for (Link& link : links_) {
    if (!link.health.is_down())
      link.in.owe_ack_frame(flag::ask | flag::ack | (links_.size() > 1 ? flag::everywhere : 0));
  }
}

bool LinkSet::doubts_answers() const {
  return links_.size() > 1 && std::ranges::any_of(links_, [](const Link& link) {
           return link.health.has_unanswered_ask() || link.health.is_down();
         });
}

bool LinkSet::has_spare_for(const Link& link) const {
  return env_.parameters.reliability && std::ranges::any_of(links_, [&](const Link& other) {
           return &other != &link && other.health.is_up();
         });
}

void LinkSet::on_peer_gone(Link& link) {
  link.is_peer_gone = true;
  on_rail_error(link);
}

void LinkSet::on_rail_error(Link& link) {
  link.has_error = true;
  condemn(link);
}

void LinkSet::condemn(Link& link) {
  link.health.fail();
  link.carries_traffic = false;
  if (sole_carrier_ == &link) sole_carrier_ = nullptr;
  needs_repair_ = true;
  env_.agenda.mark_ready(entry_);
}

// Failing over, and coming back

bool LinkSet::repair(Owner& owner) {
  needs_repair_ = false;
  if (is_peer_unreachable()) return false;
  for (Link& link : links_) {
    if (link.epoch_to_adopt) adopt_epoch(link, owner);
    if (link.health.is_failing()) fail_over(link, owner);
  }
  assign_roles();
  return true;
}

/// A rail that has failed may work again, so with reliability only the end of the peer's process is final.
/// Each rail reports that after the peer's last frames.
bool LinkSet::is_peer_unreachable() const {
  return env_.parameters.reliability ? std::ranges::all_of(links_, &Link::is_peer_gone)
                                     : std::ranges::any_of(links_, &Link::has_error);
}

void LinkSet::adopt_epoch(Link& link, Owner& owner) {
  env_.reach(State::epoch_adopted);
  restart(link, *std::exchange(link.epoch_to_adopt, std::nullopt), owner);
  if (std::exchange(link.owes_answer, false)) link.in.owe_ack_frame(flag::answer | flag::ack);
  if (link.health.is_down()) ask(link);
}

void LinkSet::fail_over(Link& link, Owner& owner) {
  if (has_spare_for(link)) {
    ++env_.counters.failovers;
    env_.announce(RailEvent::Type::failover, entry_.peer(), link.index(), link.health.last_worked_at());
  }
  restart(link, link.epoch + 1, owner);
  owner.on_link_down();
  // A rail that answers asks and still loses frames is asked less often each time.
  const std::uint32_t earlier_outages = link.health.take_down();
  link.out.ack_timer.back_off(earlier_outages);
  if (earlier_outages == 0) ask(link);

  if (!std::ranges::all_of(links_, [](const Link& other) { return other.health.is_down(); })) return;
  env_.reach(State::no_rail_up);
  ++env_.counters.outages;
  for (Link& other : links_) {
    if (&other != &link) ask(other);
  }
}

const Link& LinkSet::last_to_work() const {
  return *std::ranges::max_element(links_, {}, [](const Link& link) {
    return std::pair(!link.health.is_down(), link.health.last_worked_at());
  });
}

void LinkSet::on_other_epoch(Link& link, Epoch epoch, bool is_direct) {
  const bool is_newer = static_cast<std::int16_t>(epoch - link.epoch) > 0;
  if (is_newer && env_.parameters.reliability) {
    // The peer has given the link up. The rail cannot be reopened from within its poll.
    link.owes_answer = is_direct || (link.owes_answer && link.epoch_to_adopt == epoch);
    if (!link.epoch_to_adopt || static_cast<std::int16_t>(epoch - *link.epoch_to_adopt) > 0)
      link.epoch_to_adopt = epoch;
    needs_repair_ = true;
  } else {
    ++env_.counters.stale_frames;
    if (!is_direct || !link.health.is_down()) return;
    // The link works towards this rank, but the peer has not heard of the new epoch. It must be told by
    // another way.
    link.in.owe_ack_frame(flag::ack);
    link.in.spread_next_ack();
  }
  env_.agenda.mark_ready(entry_);
}

void LinkSet::on_answer(Link& link) {
  if (link.health.is_down()) {
    link.health.bring_up();
    ++env_.counters.rails_restored;
    env_.announce(RailEvent::Type::rail_restored, entry_.peer(), link.index(), link.health.last_worked_at());
    link.out.ack_timer.reset();
    assign_roles();
  }
  link.health.on_worked(env_.now);
}

void LinkSet::restart(Link& link, Epoch epoch, Owner& owner) {
  link.device().reopen(entry_.peer(), epoch);
  owner.reclaim_frames(link);
  link.out = LinkSender(env_, *link.rail, entry_.peer(), link.route);
  link.out.start();
  link.in.restart();
  link.epoch = epoch;
}

void LinkSet::check_invariants(InvariantCheck& check) const {
  for (const Link& link : links_) {
    link.out.check_invariants(check);
    check.require(!link.health.is_failing() && !link.epoch_to_adopt,
                  "a link was marked for repair and left so");
    check.require(link.health.is_up() || (!link.carries_traffic && link.out.any_in_flight() == nullptr),
                  "a link that is down carries frames");
    for (const Path path : {Path::queue, Path::ring})
      check.require(!precedes(link.in.freed(path), link.in.total(path)),
                    "a link returns credits for buffers that it has not freed");
  }
  const bool has_link_up = std::ranges::any_of(links_, [](const Link& link) { return link.health.is_up(); });
  check.require(!has_link_up || std::ranges::any_of(links_, &Link::carries_traffic),
                "a link is up, and none carries messages");
}

void LinkSet::add_to(Fingerprint& fingerprint) const {
  fingerprint.add(links_, needs_repair_);
  if (links_.size() == 1) return;
  fingerprint.add(last_for_first_frame_);
  for (const Link& link : links_) fingerprint.add(link.assigned_bytes, link.assigned_fragments);
}

} // namespace twinrail::core
