#pragma once

#include <deque>
#include <map>

#include "scenarios/scenario.hpp"
#include "studies/exhaustive/packet.hpp"

namespace twinrail::studies::exhaustive {

/// Whether frames on that rail may overtake each other.
bool reorders(const scenarios::RailSpec& rail);

/// A rail with no network behind it. What the core sends is left for the search to take, and what arrives is
/// what the search has chosen. It keeps to the contract of a rail, and to nothing more.
class SteppedRail final : public core::Rail {
public:
  /// All that it refers to must outlive it.
  SteppedRail(const scenarios::Scenario& scenario, core::Rank rank, core::RailIndex index,
              std::vector<Packet>& sent);

  /// Says whether that is news for the core, which the next poll hands over.
  bool take(const Input& input);
  /// The peers to which frames wait in a send queue.
  std::vector<core::Rank> backlogged() const;
  /// Empty unless the core has broken the contract.
  const std::string& misuse() const { return misuse_; }
  void add_to(core::Fingerprint& fingerprint) const;

  std::optional<core::Route> connect(core::Rank peer) override;
  core::Posted try_send(const core::Outbound& frame) override;
  core::Posted try_write(const core::Outbound& frame, core::Key ring, std::uint32_t slot) override;
  core::Posted try_put(const core::Outbound& frame, core::RemoteAddress to) override;
  core::Posted try_get(core::Rank peer, core::RemoteAddress from, core::MutableBytes to,
                       core::TransferId id) override;
  core::Posted try_ack(core::Rank peer, core::Bytes header) override;
  core::Posted try_probe(core::Rank peer, core::Bytes header) override;
  void poll(core::RailListener& listener) override;
  core::Key make_ring(core::Rank /*peer*/) override { return 1; }
  core::Key expose(core::Rank peer, core::Bytes range, core::Access access) override;
  void revoke(core::Key key) override { exposed_.erase(key); }
  void reopen(core::Rank peer, core::Epoch epoch) override;
  bool peer_is_busy(core::Rank /*peer*/) override { return false; }

private:
  /// A frame in a send queue. Its payload is read only when it leaves.
  struct Queued {
    Packet packet;
    core::Bytes borrowed;
    core::TransferId id = 0;
  };
  struct Connection {
    core::Epoch epoch = 0;
    std::deque<Queued> queue;
    bool owes_room = false;
    std::map<core::TransferId, core::MutableBytes> gets;
  };

  Packet packet_to(core::Rank peer, Packet::Way way, core::Bytes header = {});
  void hide_address(std::string& header) const;
  core::Posted post(Packet packet, const core::Outbound& frame);
  void emit(Packet packet, core::Bytes payload);
  void send_oldest(core::Rank peer, core::RailListener& listener);
  void serve_get(const Packet& request);
  void end_get(const Packet& reply, core::RailListener& listener);
  void hand_over(const Input& input, core::RailListener& listener);

  const scenarios::Scenario& scenario_;
  const scenarios::RailSpec& spec_;
  core::Rank rank_;
  core::RailIndex index_;
  std::vector<Packet>& sent_;

  std::map<core::Rank, Connection> connections_;
  std::map<core::Key, core::Bytes> exposed_;
  core::Key last_key_ = 0;
  std::optional<Input> news_;
  std::string misuse_;
};

} // namespace twinrail::studies::exhaustive
