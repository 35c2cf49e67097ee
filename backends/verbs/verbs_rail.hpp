#pragma once

#include "backends/verbs/connection_manager.hpp"

namespace twinrail::backends::verbs {

/// One rank's attachment to one port of an InfiniBand or RoCE adapter.
class VerbsRail final : public NetworkRail, private ConnectionManager::Listener {
public:
  static std::vector<Device> list_devices(const RailSettings& settings) {
    return DevicePort::list_devices(settings.verbs);
  }
  VerbsRail(const JobBoard& board, RailConfig config);

  core::Posted try_send(const core::Outbound& frame) override { return send(RailHeader::Kind::queue, frame); }
  core::Posted try_write(const core::Outbound& frame, core::Key ring, std::uint32_t slot) override;
  core::Posted try_put(const core::Outbound& frame, core::RemoteAddress to) override;
  core::Posted try_get(core::Rank peer, core::RemoteAddress from, core::MutableBytes to,
                       core::TransferId id) override;

  core::Key make_ring(core::Rank peer) override;
  core::Key expose(core::Rank /*peer*/, core::Bytes range, core::Access access) override {
    return registrations_.expose(range, access);
  }
  void revoke(core::Key key) override { registrations_.revoke(key); }
  void release(core::Key key) override { registrations_.release(key); }
  void begin_puts(core::Bytes message) override { registrations_.begin_message(message); }
  void end_puts(core::Bytes message) override { registrations_.end_message(message); }
  void on_allocated(core::Bytes memory) override { registrations_.on_allocated(memory); }
  void on_freeing(core::Bytes memory) override { registrations_.on_freeing(memory); }

  Rest prepare_to_rest(std::vector<pollfd>& wake_on) override;
  void check_addresses() const override;
  std::vector<Device> devices() const override;
  NetworkCounters counters() const override;

private:
  /// A frame lies against the end of its slot, with the rail header last. Where an adapter writes in order of
  /// address, the rail header's stamp is then the last byte to land, and always in the same place.
  struct Ring {
    Buffers slots;
    std::size_t next = 0;
  };

  core::Posted post_control(RailHeader::Kind kind, const core::Outbound& frame) override {
    return send(kind, frame);
  }
  void poll_network(core::RailListener& listener) override;
  void restart(core::Rank peer) override;
  void on_ready(const QpConnection& connection) override;
  void on_unreachable(core::Rank peer) override;
  void on_wrong_key() override { count_refusal(); }

  std::size_t slot_size() const {
    return round_up(size_with_headers(config().needs.slot_payload), cache_line);
  }
  /// Posts a frame by `action`, if its connection is ready and has room.
  core::Posted post_when_ready(Purpose purpose, ibv_wr_opcode opcode, const core::Outbound& frame,
                               std::size_t put_size, auto action);
  core::Posted send(RailHeader::Kind kind, const core::Outbound& frame);
  void on_completion(Purpose purpose, const ibv_wc& completion, core::RailListener& listener);
  bool take_slot(Ring& ring, core::RailListener& listener);

  DevicePort port_;
  Registrations registrations_;
  std::map<core::Rank, Ring> rings_;
  ConnectionManager manager_;
  int polls_until_events_ = 0;
  std::uint64_t rings_refused_ = 0;
};

} // namespace twinrail::backends::verbs
