#pragma once

#include "backends/rail/network_rail.hpp"
#include "backends/verbs/queue_pair.hpp"
#include "backends/verbs/ud_channel.hpp"

namespace twinrail::backends::verbs {

/// A peer has one connection for data and one for ack frames, so that acks never wait behind data and outlive
/// an epoch. Where receive buffers come in two sizes, the larger frames have a third.
enum class Purpose : std::uint8_t { data, acks, bulk };

/// One connection, or the place for one.
struct QpConnection {
  enum class State : std::uint8_t {
    detached,
    attached, ///< To the peer's queue pair, which may not be attached to this one yet.
    ready,
    failed,
  };

  core::Rank peer = 0;
  Purpose purpose{};
  /// Each end makes one queue pair in a generation. For acks it counts failures, and otherwise it is the
  /// epoch.
  core::Epoch generation = 0;
  State state = State::detached;
  std::unique_ptr<QueuePair> queue_pair;
  std::vector<std::byte> partial_frame;

  // Used while it is connecting.
  core::Time next_hello{};
  core::Time hello_interval{};
  RetryBudget retries;
};

/// Makes a rail's connections on first use, and ends them.
///
/// The handshake is symmetric. Each end sends its queue pair's number until it has heard that the other is
/// attached to it. So it makes no difference if both start at once.
class ConnectionManager {
public:
  struct Hello {
    std::uint64_t job_key = 0;
    core::Rank sender = 0;
    std::uint32_t queue_pair = 0;
    core::Epoch generation = 0;
    Purpose purpose{};
    QpConnection::State state{};
    std::uint32_t unused = 0;
  };

  class Listener {
  public:
    virtual ~Listener() = default;
    virtual void on_ready(const QpConnection& connection) = 0;
    virtual void on_unreachable(core::Rank peer) = 0;
    virtual void on_wrong_key() = 0;
  };

  ConnectionManager(DevicePort& port, const JobBoard& board, const RailConfig& config, Listener& listener);

  UdChannel::Address address() const { return ud_channel_.address(); }
  /// Those that this rail has, in the order in which to poll them. Probes come last, since they follow data.
  std::span<const Purpose> purposes() const {
    static constexpr std::array all{Purpose::bulk, Purpose::data, Purpose::acks};
    return std::span(all).last(queues_.size());
  }
  CompletionQueue& completions(Purpose purpose) { return queues_for(purpose).completions; }
  ReceiveBuffers& buffers_of(const QpConnection& connection) {
    std::optional<ReceiveBuffers>& shared = queues_for(connection.purpose).buffers;
    return shared ? *shared : *connection.queue_pair->own_buffers();
  }
  bool rings_by_stamp() const { return rings_by_stamp_; }
  /// Of a frame with its headers.
  Purpose purpose_for_send(std::size_t size) const {
    return size > largest_on_data_ ? Purpose::bulk : Purpose::data;
  }

  /// Starts to connect it, unless it is ready or has failed.
  QpConnection& want(core::Rank peer, Purpose purpose);
  /// Null if its queue pair has been retired.
  QpConnection* connection_of(const ibv_wc& completion);
  /// Something has arrived on it.
  void on_traffic(QpConnection& connection);
  /// A completion will not be looked at. If it holds a shared buffer, other connections need that.
  void on_flushed(Purpose purpose, const ibv_wc& completion);
  void fail(QpConnection& connection);
  void fail_all();
  void start_epoch(core::Rank peer, core::Epoch epoch);

  /// Answers the hellos that have come, and repeats its own. Says whether any came.
  bool poll_handshakes();
  Rest prepare_to_rest(std::vector<pollfd>& wake_on);

private:
  /// What all the connections of one purpose share. With a single completion queue, ack frames would wait
  /// behind data.
  struct SharedQueues {
    SharedQueues(const DevicePort& port, const QueuePair::Shape& connection_shape, core::Rank ranks,
                 std::size_t shared_receives);

    QueuePair::Shape shape;
    CompletionQueue completions;
    std::size_t completions_promised;
    std::optional<ReceiveBuffers> buffers;
    Handle<ibv_srq, ibv_destroy_srq> receive_queue;
  };

  /// A stopped queue pair may still hold a shared buffer, which would be lost with it.
  struct Retired {
    std::unique_ptr<QueuePair> queue_pair;
    Purpose purpose{};
    core::Time destroy_at{};
  };

  SharedQueues& queues_for(Purpose purpose) { return queues_[static_cast<std::size_t>(purpose)]; }
  void destroy(std::unique_ptr<QueuePair> queue_pair, Purpose purpose);
  QpConnection& connection_to(core::Rank peer, Purpose purpose);
  UdChannel::Address address_of(core::Rank peer) const;
  void open(QpConnection& connection);
  void renew(QpConnection& connection, core::Epoch generation);
  void send_hello(QpConnection& connection);
  void on_hello(const Hello& hello);
  bool keep_connecting(QpConnection& connection);

  DevicePort& port_;
  const JobBoard& board_;
  const RailConfig& config_;
  Listener& listener_;
  bool rings_by_stamp_;
  UdChannel ud_channel_;
  std::size_t largest_on_data_ = SIZE_MAX;
  std::deque<SharedQueues> queues_; ///< By purpose.
  std::deque<Retired> retired_;
  std::map<std::pair<core::Rank, Purpose>, QpConnection> connections_;
  std::unordered_map<std::uint32_t, QpConnection*> by_number_;
  std::vector<QpConnection*> connecting_;
};

} // namespace twinrail::backends::verbs
