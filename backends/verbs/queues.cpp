#include "backends/verbs/queues.hpp"

namespace twinrail::backends::verbs {

CompletionQueue::CompletionQueue(const DevicePort& port, std::size_t capacity)
    : channel_(made(ibv_create_comp_channel(port.context()), "make a completion channel")) {
  const auto entries = static_cast<int>(std::min(capacity, static_cast<std::size_t>(port.limits().max_cqe)));
  queue_.reset(
      made(ibv_create_cq(port.context(), entries, nullptr, channel_.get(), 0), "make a completion queue"));
  never_block_on(channel_->fd);
}

bool CompletionQueue::fetch() {
  std::array<ibv_wc, 16> batch;
  const int count = std::max(0, ibv_poll_cq(get(), batch.size(), batch.data()));
  fetched_.insert(fetched_.end(), batch.begin(), batch.begin() + count);
  return count > 0;
}

std::optional<ibv_wc> CompletionQueue::next() {
  if (fetched_.empty() && !fetch()) return std::nullopt;
  const ibv_wc completion = fetched_.front();
  fetched_.pop_front();
  return completion;
}

std::vector<ibv_wc> CompletionQueue::extract(std::uint32_t queue_pair) {
  while (fetch()) {}
  const auto theirs = std::stable_partition(fetched_.begin(), fetched_.end(),
                                            [&](const ibv_wc& each) { return each.qp_num != queue_pair; });
  std::vector<ibv_wc> extracted(theirs, fetched_.end());
  fetched_.erase(theirs, fetched_.end());
  return extracted;
}

bool CompletionQueue::arm(std::vector<pollfd>& wake_on) {
  ibv_cq* queue = nullptr;
  void* unused = nullptr;
  while (ibv_get_cq_event(channel_.get(), &queue, &unused) == 0) ibv_ack_cq_events(queue, 1);
  ibv_req_notify_cq(get(), 0);
  wake_on.push_back({channel_->fd, POLLIN, 0});
  // A completion that arrived before the queue was armed raises no event.
  return fetched_.empty() && !fetch();
}

void ReceiveBuffers::post_all(ibv_qp* queue_pair) {
  queue_pair_ = queue_pair;
  for (std::size_t index = 0; index < buffers_.count(); ++index) post(index);
}

void ReceiveBuffers::post_all(ibv_srq* shared_queue) {
  shared_queue_ = shared_queue;
  for (std::size_t index = 0; index < buffers_.count(); ++index) post(index);
}

void ReceiveBuffers::post(std::size_t index) const {
  ibv_sge entry = buffers_.entry(buffers_.at(index), buffers_.size());
  ibv_recv_wr request{.wr_id = first_id + index, .sg_list = &entry, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  // There is room for them all, so only a queue that has failed refuses, and that is reported by itself.
  shared_queue_ != nullptr ? ibv_post_srq_recv(shared_queue_, &request, &refused)
                           : ibv_post_recv(queue_pair_, &request, &refused);
}

} // namespace twinrail::backends::verbs
