#pragma once

#include <deque>

#include "backends/ofi/nic.hpp"
#include "backends/rail/network_rail.hpp"
#include "core/containers/slab.hpp"

namespace twinrail::backends::ofi {

/// One rank's attachment to one NIC through libfabric's tagged messages.
///
/// Frames land in preposted buffers. For a get, this end posts a receive on the user's buffer under a fresh
/// tag and then asks for the bytes, so they are never unexpected. libfabric cannot take a send back, and a
/// borrowed payload would have to be returned on `reopen`; so whatever is sent is copied first.
class OfiRail final : public NetworkRail {
public:
  static std::vector<Device> list_devices(const RailSettings& settings) {
    return Nic::list_devices(settings.ofi);
  }
  OfiRail(const JobBoard& board, RailConfig config);

  core::Posted try_send(const core::Outbound& frame) override { return send(RailHeader::Kind::queue, frame); }
  core::Posted try_write(const core::Outbound& frame, core::Key /*ring*/, std::uint32_t /*slot*/) override {
    return send(RailHeader::Kind::ring, frame);
  }
  core::Posted try_get(core::Rank peer, core::RemoteAddress from, core::MutableBytes to,
                       core::TransferId id) override;

  /// A ring's frames are messages like any other, so there is nothing to make.
  core::Key make_ring(core::Rank /*peer*/) override { return 1; }
  core::Key expose(core::Rank peer, core::Bytes range, core::Access access) override;
  void revoke(core::Key key) override { exposed_.erase(key); }

  Rest prepare_to_rest(std::vector<pollfd>& /*wake_on*/) override { return Rest::doze; }
  void before_exit() override { nic_.shut_down(); }
  std::vector<Device> devices() const override { return {nic_.device()}; }

private:
  struct Transfer : Nic::Context {
    enum class Role : std::uint8_t {
      free,
      arrival, ///< A preposted receive.
      frame,
      ack,
      get,
      abandoned_get, ///< Of an old epoch, and no longer able to touch the user's buffer.
    };

    std::uint32_t index = 0;
    core::ForwardHook<Transfer> hook;
    Role role = Role::free;
    core::Rank peer = 0;
    std::uint64_t tag = 0;
    core::TransferId id = 0;
    std::size_t get_size = 0;
    std::vector<std::byte> buffer;
  };

  struct Peer {
    std::optional<fi_addr_t> address;
    /// Sends that the provider has not taken yet, as while it connects.
    std::deque<Transfer*> waiting;
    std::uint32_t acks_under_way = 0;
    bool has_answered = false;
    core::Time next_try{};
    RetryBudget retries;
  };

  core::Posted post_control(RailHeader::Kind kind, const core::Outbound& frame) override;
  void poll_network(core::RailListener& listener) override;
  void restart(core::Rank peer) override;
  void on_own_message(core::Rank sender, core::Bytes message) override;

  Transfer& start(Transfer::Role role, core::Rank peer, std::uint64_t tag);
  void finish(Transfer& transfer);
  core::Posted send(RailHeader::Kind kind, const core::Outbound& frame);
  void enqueue(Transfer& transfer, std::span<const core::Bytes> parts);
  bool send_waiting(core::Rank rank);

  void post_receives();
  void on_completion(const Nic::Completion& completion, core::RailListener& listener);
  void on_arrival(core::Bytes message, core::RailListener& listener);

  void outwait_gets(core::Rank peer, std::vector<Transfer*> gets);
  bool catch_late_reply(Transfer& get);

  // Before the NIC, which must be closed while their memory is still there.
  core::Slab<Transfer> transfers_;
  Nic nic_;
  std::unordered_map<core::Rank, Peer> peers_;
  std::vector<core::Rank> with_waiting_;
  std::vector<Transfer*> unposted_receives_;
  std::deque<Nic::Completion> set_aside_;
  std::unordered_map<core::Key, core::Bytes> exposed_;
  core::Key last_key_ = 0;
  std::uint64_t gets_started_ = 0;
};

} // namespace twinrail::backends::ofi
