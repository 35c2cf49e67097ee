#pragma once

#include <deque>

#include "backends/verbs/buffers.hpp"

namespace twinrail::backends::verbs {

/// A completion queue that can wake a sleeping process.
class CompletionQueue {
public:
  CompletionQueue(const DevicePort& port, std::size_t capacity);

  ibv_cq* get() const { return queue_.get(); }
  std::size_t capacity() const { return static_cast<std::size_t>(queue_->cqe); }
  std::optional<ibv_wc> next();
  /// Takes out all that is there of one queue pair, since the next may be given its number.
  std::vector<ibv_wc> extract(std::uint32_t queue_pair);
  /// False if a completion is waiting already.
  bool arm(std::vector<pollfd>& wake_on);

private:
  bool fetch();

  Handle<ibv_comp_channel, ibv_destroy_comp_channel> channel_;
  Handle<ibv_cq, ibv_destroy_cq> queue_;
  std::deque<ibv_wc> fetched_;
};

/// Buffers that are posted for receives, on one queue pair or on a shared receive queue.
class ReceiveBuffers {
public:
  /// Tells their completions from those of sends, since a failed one has no valid opcode.
  static bool is_receive(const ibv_wc& completion) { return completion.wr_id >= first_id; }

  ReceiveBuffers(const DevicePort& port, std::size_t count, std::size_t size) : buffers_(port, count, size) {}

  void post_all(ibv_qp* queue_pair);
  void post_all(ibv_srq* shared_queue);
  core::Bytes contents(const ibv_wc& completion) const {
    return {buffers_.at(completion.wr_id - first_id), completion.byte_len};
  }
  void repost(const ibv_wc& completion) const { post(completion.wr_id - first_id); }

private:
  static constexpr std::uint64_t first_id = std::uint64_t{1} << 63U;

  void post(std::size_t index) const;

  Buffers buffers_;
  ibv_qp* queue_pair_ = nullptr;
  ibv_srq* shared_queue_ = nullptr;
};

} // namespace twinrail::backends::verbs
