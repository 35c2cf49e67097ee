#pragma once

#include <future>
#include <map>

#include "backends/verbs/queues.hpp"

namespace twinrail::backends::verbs {

/// An unreliable-datagram queue pair: how ranks reach each other before they have a connection. It needs no
/// IP address, so InfiniBand and RoCE are alike.
class UdChannel {
public:
  static constexpr std::size_t largest_datagram = 64;

  /// What a rank publishes.
  struct Address {
    PortAddress port;
    std::uint32_t number = 0;
  };

  explicit UdChannel(const DevicePort& port);

  Address address() const { return {port_.address(), queue_pair_->qp_num}; }
  /// It may be lost at any step, and nobody is told.
  void send(core::Rank peer, const Address& to, core::Bytes datagram);
  /// Whether the kernel has just found the way there, so that it need not look again.
  bool knows_path_to(core::Rank peer) const;
  bool is_resolving() const { return !lookups_.empty(); }
  /// Valid until the next call.
  std::optional<core::Bytes> receive();
  bool arm(std::vector<pollfd>& wake_on) { return completions_.arm(wake_on); }

private:
  using Path = std::shared_ptr<ibv_ah>;

  /// It is soon forgotten, since a port that comes back may have a new path.
  struct KnownPath {
    Path path;
    std::chrono::steady_clock::time_point until;
  };

  /// On RoCE the kernel asks the network for the peer's MAC address, and waits a second if nothing answers.
  /// So that is left to a thread.
  struct Lookup {
    std::future<Path> path;
    std::uint32_t queue_pair = 0;
    std::vector<std::vector<std::byte>> datagrams;
  };

  void start();
  void finish_lookups();
  void post(const Path& path, std::uint32_t queue_pair, core::Bytes datagram);

  const DevicePort& port_;
  CompletionQueue completions_;
  ReceiveBuffers incoming_;
  Buffers outgoing_;
  std::map<core::Rank, Lookup> lookups_;
  std::map<core::Rank, KnownPath> known_paths_;
  std::deque<Path> paths_; ///< One for each datagram on its way.
  Handle<ibv_qp, ibv_destroy_qp> queue_pair_;
  std::uint64_t datagrams_sent_ = 0;
  std::optional<ibv_wc> being_read_;
};

} // namespace twinrail::backends::verbs
