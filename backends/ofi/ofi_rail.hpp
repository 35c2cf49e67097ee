#pragma once

#include <deque>

#include "backends/ofi/nic.hpp"
#include "backends/rail/network_rail.hpp"
#include "core/containers/slab.hpp"

namespace twinrail::backends::ofi {

/// One rank's attachment to one NIC through libfabric's tagged messages.
///
/// Frames land in preposted buffers. For a get, this end posts a receive under a fresh tag and then asks for
/// the bytes, so they are never unexpected.
///
/// libfabric stops a transfer that has begun only by closing its endpoint. So the endpoint that all peers
/// share never touches a user's memory, and a few peers each get a direct endpoint that does, and that can be
/// given up.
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
  core::Posted try_get(core::Rank rank, core::RemoteAddress from, core::MutableBytes to,
                       core::TransferId id) override;

  /// A ring's frames are messages like any other, so there is nothing to make.
  core::Key make_ring(core::Rank /*peer*/) override { return 1; }
  core::Key expose(core::Rank peer, core::Bytes range, core::Access access) override;
  void revoke(core::Key key) override;
  void release(core::Key key) override { exposed_.erase(key); }

  Rest prepare_to_rest(std::vector<pollfd>& /*wake_on*/) override { return Rest::doze; }
  void check_addresses() const override;
  void before_exit() override;
  std::vector<Device> devices() const override { return {shared_.device()}; }
  NetworkCounters counters() const override;

private:
  struct Transfer : Nic::Context {
    enum class Role : std::uint8_t {
      free,
      arrival, ///< A preposted receive.
      frame,
      ack,
      reply,
      get,
      abandoned_get, ///< Of an old epoch. It stays posted, or its reply would be kept as unexpected for ever.
    };

    std::uint32_t index = 0;
    core::ForwardHook<Transfer> hook;
    Role role = Role::free;
    core::Rank peer = 0;
    std::uint64_t tag = 0;
    bool is_direct = false; ///< It is on its peer's direct endpoint, and needs no `buffer`.
    std::vector<std::byte> buffer;
    // Of a get.
    core::TransferId id = 0;
    core::MutableBytes target;
    // Of a direct reply.
    core::Key key = 0;
    core::Bytes source;
  };

  /// The sends to one endpoint that the provider has not taken yet, as while it connects.
  struct SendQueue {
    std::deque<Transfer*> waiting;
    std::optional<fi_addr_t> address;
    core::Time next_try{};
    RetryBudget retries;
  };

  struct Peer {
    SendQueue frames;
    SendQueue replies;
    std::vector<std::byte> reply_to; ///< The name of the endpoint that has its gets.
    std::unique_ptr<Nic> direct;
    std::uint32_t direct_transfers = 0;
    std::uint32_t acks_under_way = 0;
    bool has_answered = false;
  };

  core::Posted post_control(RailHeader::Kind kind, const core::Outbound& frame) override;
  void poll_network(core::RailListener& listener) override;
  void restart(core::Rank rank) override;
  void on_own_message(core::Rank sender, core::Bytes message) override;

  // A rank publishes these two, in this order.
  std::uint32_t provider_sum() const;
  core::Bytes endpoint_of(core::Rank rank) const;

  Transfer& start(Transfer::Role role, core::Rank peer, std::uint64_t tag, bool is_direct = false);
  void finish(Transfer& transfer);
  core::Posted send(RailHeader::Kind kind, const core::Outbound& frame);
  void enqueue(SendQueue& queue, Transfer& transfer, std::span<const core::Bytes> parts);
  bool send_waiting(core::Rank rank, SendQueue& queue);
  void discard_waiting(SendQueue& queue);

  void post_receives();
  void on_completion(const Nic::Completion& completion, core::RailListener& listener);
  void on_arrival(core::Bytes message, core::RailListener& listener);

  bool assign_direct(core::Rank rank);
  void give_up_direct(core::Rank rank);

  // Before the endpoints, which must be closed while their memory is still there.
  core::Slab<Transfer> transfers_;
  Nic shared_;
  std::vector<std::unique_ptr<Nic>> spare_directs_; ///< Opening one takes too long to do it during a run.
  std::unordered_map<core::Rank, Peer> peers_;
  std::vector<core::Rank> with_waiting_;
  std::vector<core::Rank> direct_peers_;
  std::vector<Transfer*> unposted_receives_;
  std::unordered_map<core::Key, core::Bytes> exposed_;
  core::Key last_key_ = 0;
  std::uint64_t gets_started_ = 0;
  bool was_refused_endpoint_ = false;
};

} // namespace twinrail::backends::ofi
