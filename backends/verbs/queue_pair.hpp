#pragma once

#include "backends/verbs/queues.hpp"
#include "backends/verbs/registrations.hpp"

namespace twinrail::backends::verbs {

/// One end of a reliable connection. Frames are copied to a registered ring, which is freed in batches since
/// only some requests ask for a completion. A send is split to fit the peer's buffers, and anything else to
/// fit the adapter's largest message.
class QueuePair {
public:
  struct Shape {
    std::size_t largest_frame = 0;
    std::size_t receives = 0; ///< None with a shared receive queue.
    std::size_t receive_size = 0;
    ibv_srq* shared_queue = nullptr;
    std::size_t send_requests = 0; ///< The most at a time.
    std::size_t get_requests = 0;  ///< Besides those.
    /// For large frames. A completion for each costs them little, and lets the ring be smaller.
    bool signals_every_frame = false;
  };

  /// The end of a put or get, which keeps its memory registered until then.
  struct Finish {
    bool is_get = false;
    core::TransferId id = 0;
    Registration registration;
  };

  using Parts = std::span<const core::Bytes>;

  /// Throws Unavailable.
  QueuePair(const DevicePort& port, const CompletionQueue& completions, const Shape& shape);

  std::uint32_t number() const { return queue_pair_->qp_num; }
  /// Whether the adapter promises that a write's bytes land in order of address.
  bool writes_in_order() const {
    return ibv_query_qp_data_in_order(queue_pair_.get(), IBV_WR_RDMA_WRITE, 0) == 1;
  }
  ReceiveBuffers* own_buffers() { return receives_ ? &*receives_ : nullptr; }
  /// False if there is no route.
  bool attach(const PortAddress& peer, std::uint32_t peer_number);
  /// Afterwards it touches no memory.
  void stop();

  bool has_room_for_frame(ibv_wr_opcode opcode, std::size_t size, std::size_t put_size) const;
  bool has_room_for_get(std::size_t size) const;

  // There must be room. They return false if the queue pair has failed.
  bool send(Parts frame, std::optional<Finish> finish = {});
  bool write(Parts frame, core::RemoteAddress to, bool with_immediate);
  bool put(core::Bytes from, core::RemoteAddress to, Finish finish, Parts notice);
  bool get(core::RemoteAddress from, core::MutableBytes to, Finish finish);

  /// For a successful completion of the send queue.
  std::optional<Finish> on_completion(const ibv_wc& completion);

private:
  /// A request that asked for a completion, which then stands for all before it too.
  struct Signal {
    std::uint64_t staged = 0;
    std::optional<Finish> finish;
  };

  /// One send, write or read, of any length.
  struct Operation {
    ibv_wr_opcode opcode{};
    ibv_sge local{};
    core::RemoteAddress remote;
    bool is_staged = false;
  };

  std::size_t longest_request(ibv_wr_opcode opcode) const;
  std::size_t requests_for(ibv_wr_opcode opcode, std::size_t size) const;
  std::size_t padding_before(std::size_t size) const;
  ibv_sge stage(Parts frame);
  bool post(Operation operation, std::optional<Finish> finish);

  const DevicePort& port_;
  Shape shape_;
  Buffers staging_;
  std::optional<ReceiveBuffers> receives_;
  std::deque<Signal> signals_;
  // After the memory, so that it is destroyed first.
  Handle<ibv_qp, ibv_destroy_qp> queue_pair_;
  std::uint32_t largest_inline_ = 0;

  // Running totals: of bytes staged and of requests.
  struct Totals {
    std::uint64_t bytes = 0;
    std::uint64_t requests = 0;
  };
  Totals posted_;
  Totals signalled_;
  Totals completed_;
};

} // namespace twinrail::backends::verbs
