#pragma once

#include <deque>
#include <map>

#include "core/inbound_copy.hpp"
#include "models/faults/fault_injector.hpp"

namespace twinrail::models {

/// Any rail, simulated or real, with a rank's faults applied to it.
///
/// Frame faults act at the receiver, above the buffers, so a lost frame leaves no hole in a real ring. The
/// rail underneath is always polled, whatever is held back here.
class FaultyRail final : public core::Rail, private core::RailListener {
public:
  FaultyRail(core::Rail& inner, FaultInjector& injector, core::RailIndex index, std::uint32_t ring_slots)
      : inner_(inner), injector_(injector), index_(index), ring_slots_(ring_slots) {}

  std::optional<core::Route> connect(core::Rank peer) override;
  core::Posted try_send(const core::Outbound& frame) override;
  core::Posted try_write(const core::Outbound& frame, core::Key ring, std::uint32_t slot) override;
  core::Posted try_put(const core::Outbound& frame, core::RemoteAddress to) override;
  core::Posted try_get(core::Rank peer, core::RemoteAddress from, core::MutableBytes to,
                       core::TransferId id) override;
  core::Posted try_ack(core::Rank peer, core::Bytes header) override {
    return post_header(&Rail::try_ack, peer, header);
  }
  core::Posted try_control(core::Rank peer, core::Bytes header) override {
    return post_header(&Rail::try_control, peer, header);
  }
  core::Posted try_probe(core::Rank peer, core::Bytes header) override {
    return post_header(&Rail::try_probe, peer, header);
  }
  bool sends_in_batches() const override { return inner_.sends_in_batches(); }
  void flush() override { inner_.flush(); }
  void poll(core::RailListener& listener) override;
  core::Key make_ring(core::Rank peer) override { return inner_.make_ring(peer); }
  core::Key expose(core::Rank peer, core::Bytes range, core::Access access) override {
    return inner_.expose(peer, range, access);
  }
  void revoke(core::Key key) override { inner_.revoke(key); }
  void release(core::Key key) override { inner_.release(key); }
  void begin_puts(core::Bytes message) override { inner_.begin_puts(message); }
  void end_puts(core::Bytes message) override { inner_.end_puts(message); }
  void on_allocated(core::Bytes memory) override { inner_.on_allocated(memory); }
  void on_freeing(core::Bytes memory) override { inner_.on_freeing(memory); }
  void reopen(core::Rank peer, core::Epoch epoch) override;
  bool peer_is_busy(core::Rank peer) override { return inner_.peer_is_busy(peer); }

  /// When a poll will next have something to hand over that is held here.
  core::Time next_release() const;
  bool holds_buffers() const { return !held_.empty(); }
  /// Frames whose data counts as corrupt though no bit could be flipped, because it bypassed the frame or
  /// is not stored. Only a checksum can notice them.
  std::uint64_t marked_damaged() const { return marked_damaged_; }

private:
  /// News that a stalled or slow rail is holding back.
  struct Held {
    enum class Kind : std::uint8_t { frame, discarded, sent, peer_gone };

    Kind kind{};
    core::Rank peer = 0;
    core::Time arrived_at{};
    core::Time at_full_speed{}; ///< What a data frame takes on the route.
    core::Time delay{};
    core::Discarded discarded;
    core::TransferId id = 0;
    std::optional<core::InboundCopy> frame;
  };

  void on_frame(const core::Inbound& frame) override;
  void on_discarded(const core::Discarded& frame) override {
    if (!is_down()) tell_in_order({.kind = Held::Kind::discarded, .peer = frame.peer, .discarded = frame});
  }
  void on_sent(core::Rank peer, core::TransferId id) override;
  void on_got(core::Rank peer, core::TransferId id) override;
  void on_room(core::Rank peer) override { listener_->on_room(peer); }
  void on_failure(core::Rank peer) override { listener_->on_failure(peer); }
  void on_peer_gone(core::Rank peer) override {
    tell_in_order({.kind = Held::Kind::peer_gone, .peer = peer});
  }

  RailCondition& condition() const { return injector_.condition(index_); }
  bool is_down() const { return injector_.now() < condition().down_until; }
  bool is_stalled() const { return injector_.now() < condition().stalled_until; }
  /// When a get can next complete.
  core::Time usable_at() const { return std::max(condition().down_until, condition().stalled_until); }
  core::Posted turn_away(core::Rank peer);
  core::Posted post_header(core::Posted (Rail::*post)(core::Rank, core::Bytes), core::Rank peer,
                           core::Bytes header);
  void tell_in_order(const Held& news);
  void corrupt(core::InboundCopy& frame, const FrameFate& fate, bool has_data);
  void pass_on(const core::Inbound& frame, std::optional<std::uint64_t> data_size, core::Time delay);
  void deliver(const core::Inbound& frame, core::Time delay);
  core::Time ready_at(const Held& held) const;
  void release_what_is_due();
  void hand_over(const Held& held);

  core::Rail& inner_;
  FaultInjector& injector_;
  core::RailIndex index_;
  std::uint32_t ring_slots_;
  /// By peer. A write that a dead rail swallows takes no slot, so these may lag behind the core's.
  std::map<core::Rank, std::uint32_t> next_slot_;
  core::RailListener* listener_ = nullptr;
  std::map<core::Rank, double> bandwidth_to_;
  std::vector<core::Rank> turned_away_;
  std::vector<core::Rank> failures_;
  std::deque<Held> held_;
  std::vector<std::pair<core::Rank, core::TransferId>> held_gets_;
  std::multimap<core::Time, core::InboundCopy> delayed_;
  core::Time slow_link_free_at_{};
  bool reports_failure_ = false;
  std::uint64_t marked_damaged_ = 0;
};

} // namespace twinrail::models
