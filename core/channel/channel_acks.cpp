// Builds and reads the acks and credits that frames carry.

#include "core/channel/channel.hpp"

namespace twinrail::core {

/// Writes the acks and credits that every frame carries.
void Channel::stamp(const Link& link, Prefix& prefix) const {
  const ReceiveWindow& received = receiver_.to_ack();
  if (received.gapless()) prefix.flags |= flag::gapless;
  prefix.epoch = link.epoch;
  prefix.next_expected = received.next_expected();
  prefix.freed = {link.in.grant(Path::queue), link.in.grant(Path::ring)};
}

// Sending

void Channel::send_ack_frame(Link& link, std::uint8_t reasons) {
  // A copy of an increment would forge credits.
  if (link.in.take_spread() && env_.parameters.credit_encoding == CreditEncoding::totals) {
    for (Link& other : links_) {
      if (&other != &link && other.take_spare_capacity(env_.now))
        post_ack_frame(link, other, reasons & ~(flag::ask | flag::everywhere));
    }
  }
  // If the rail is full, the frame stays due, and `on_room` brings the channel back.
  const auto sent = post_ack_frame(link, link, reasons);
  if (!sent) return;
  link.in.on_acks_sent(*sent, true);
  link.in.choose_batches();
  eager_share_.on_announced(env_);
}

void Channel::send_probe(Link& link) {
  const auto sent = post_ack_frame(link, link,
                                   link.out.probe_due | flag::probe | flag::ask |
                                       (links_.doubts_answers() ? flag::everywhere : 0));
  if (!sent) return;
  link.out.probe_due = 0;
  link.in.on_acks_sent(*sent, false);
  ++env_.counters.probes;
}

std::optional<Prefix> Channel::post_ack_frame(const Link& link, Link& carrier, std::uint8_t flags) {
  const bool is_probe = (flags & flag::probe) != 0;
  AckBody ack{.ring = link.in.ring_on_offer(), .about_rail = &carrier != &link ? link.index() + 1U : 0};
  if (is_probe)
    ack.spent = {link.out.next_position(Path::queue), link.out.next_position(Path::ring),
                 link.out.next_position(Path::control)};
  const auto masks = receiver_.to_ack().masks();
  if (masks.size() > 1) env_.reach(State::gap_across_groups);
  std::copy(masks.begin(), masks.end(), ack.masks.begin());

  Header<max_header> header;
  const bool is_short = masks.empty() && !is_probe && ack.about_rail == 0;
  header.set(FrameType::ack, ack,
             is_short ? offsetof(AckBody, spent) : offsetof(AckBody, masks) + masks.size_bytes());
  header.prefix().flags = flags;
  header.prefix().set_ack_totals(link.in.freed(Path::control), eager_share_.granted(),
                                 link.in.marked_bytes());
  stamp(link, header.prefix());
  if (env_.parameters.checksum) header.seal();

  const Posted posted = is_probe ? carrier.device().try_probe(peer(), header.bytes())
                                 : carrier.device().try_ack(peer(), header.bytes());
  if (posted == Posted::full) return std::nullopt;
  if (posted == Posted::failed) {
    links_.on_rail_error(carrier);
    return header.prefix();
  }
  ++carrier.rail->counters.frames;
  if ((flags & flag::ack) != 0) ++env_.counters.ack_frames;
  if ((flags & flag::credit) != 0) ++env_.counters.credit_frames;
  return header.prefix();
}

void Channel::owe_eager_grant() {
  if (Link* link = links_.for_control(false)) link->in.owe_ack_frame(flag::credit);
  mark_ready();
}

void Channel::end_ack_delays() {
  for (Link& link : links_) {
    if (link.in.ack_deadline() != never) link.in.on_ack_deadline();
  }
  mark_ready();
}

// Receiving

/// A frame of the link's present epoch has come, and carries credits.
void Channel::on_heard(Link& link, const Prefix& prefix) {
  liveness_.on_heard();
  links_.on_heard(link);
  link.out.take_grant(prefix);
}

void Channel::on_ack_frame(Link& carrier, const Frame& frame) {
  mark_ready();
  const Prefix& prefix = frame.prefix;
  const auto ack = frame.body<AckBody>();
  const bool is_direct = ack.about_rail == 0;
  Link* about = is_direct                     ? &carrier
                : ack.about_rail <= max_rails ? links_.find(static_cast<RailIndex>(ack.about_rail - 1))
                                              : nullptr;
  if (about == nullptr) {
    ++env_.counters.invalid_frames;
    return;
  }
  Link& link = *about;
  if (!links_.admits(link, prefix.epoch, is_direct)) return;
  on_heard(link, prefix);
  if (!is_direct) env_.reach(State::ack_on_another_rail);

  eager_share_.take_grant(prefix.eager_granted());
  link.out.take_marks(prefix.marked_bytes());
  recovery_.on_ack(link, prefix, std::span(ack.masks).first(frame.mask_count()), true);
  if (ack.ring != 0) link.out.attach_ring(ack.ring);
  if (prefix.has(flag::answer)) links_.on_answer(link);
  if (prefix.has(flag::probe)) link.in.on_probe(ack.spent);
  if (!prefix.has(flag::ask)) return;
  link.in.owe_ack_frame(flag::answer | (prefix.flags & (flag::ack | flag::credit)));
  if (prefix.has(flag::everywhere) || link.health.is_down()) link.in.spread_next_ack();
}

} // namespace twinrail::core
