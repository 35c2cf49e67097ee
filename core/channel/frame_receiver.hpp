#pragma once

#include "core/channel/ack_window.hpp"
#include "core/channel/channel_client.hpp"
#include "core/channel/link_set.hpp"

namespace twinrail::core {

/// Verifies the frames that come from one peer, discards duplicates, carries out gets, and keeps the record
/// from which acks are made.
class FrameReceiver {
public:
  FrameReceiver(Environment& env, const Agenda::Entry& entry, LinkSet& links, ChannelClient& client);

  bool is_idle() const { return is_gapless() && !matched_; }
  /// For one that is idle.
  void restart(Sequence next_expected) { received_ = ReceiveWindow(next_expected); }

  bool verify_header(Bytes header);
  bool verify_data(Bytes payload, std::uint32_t stated_crc, bool is_damaged);
  /// Whether the number is the one expected, with no gap behind it and no get under way.
  bool is_next(Sequence number) const {
    return number == received_.next_expected() && received_.gapless() && !matched_ && !links_.is_getting();
  }
  /// Takes a verified eager frame that has no number, or one that `is_next`.
  void receive_next(Link& link, std::uint8_t flags, Bytes body, Bytes payload);
  /// Takes a verified frame of any type but an ack frame.
  void receive(Link& link, const Frame& frame) {
    const Prefix& prefix = frame.prefix;
    if (!prefix.has(flag::numbered) ||
        (is_new(link, prefix.number) &&
         (!link.in.is_closed(prefix.path(), prefix.position) || accepts_late(prefix))))
      deliver(link, frame);
    link.in.on_arrival(prefix.path(), prefix.position);
  }
  void on_got(Link& link, Sequence number);
  void on_rendezvous_matched(Sequence number);

  bool is_gapless() const { return received_.gapless(); }
  /// What acks tell the peer.
  const ReceiveWindow& to_ack() const { return matched_ ? *matched_ : received_; }
  void add_to(Fingerprint& fingerprint) const { fingerprint.add(received_, matched_); }

private:
  bool is_new(Link& link, Sequence number);
  [[gnu::cold]] bool accepts_late(const Prefix& prefix);
  void deliver(Link& link, const Frame& frame);
  void deliver_fragment(Link& link, const Frame& frame);
  void start_get(Link& link, const Frame& frame);
  void verify_in_place(Link& link, const Prefix& prefix, const FragmentBody& fragment, bool damaged);
  void record_receipt(Link& link, const Prefix& prefix, bool accepted);

  Environment& env_;
  const Agenda::Entry& entry_;
  LinkSet& links_;
  ChannelClient& client_;
  ReceiveWindow received_;
  /// Only with RendezvousAck::on_match, under which acks lag behind `received_`.
  std::unique_ptr<ReceiveWindow> matched_;
};

} // namespace twinrail::core
