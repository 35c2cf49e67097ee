#include "backends/verbs/queue_pair.hpp"

#include <cmath>

#include "backends/rail/rail_header.hpp"

namespace twinrail::backends::verbs {
namespace {

using core::Bytes;

constexpr std::uint64_t requests_per_signal = 16;

/// Whenever the ring is full, a completion must be on its way. So it holds a frame, the padding before that,
/// and the bytes since the last signal, which are fewer than a frame's.
std::size_t staging_size(const QueuePair::Shape& shape) {
  return (shape.signals_every_frame ? 2 : 3) * shape.largest_frame;
}

ibv_sge entry_of(Bytes range, const Registration& registration) {
  return {reinterpret_cast<std::uintptr_t>(range.data), static_cast<std::uint32_t>(range.size),
          registration->lkey};
}

/// An adapter waits 4.096 µs times a power of two; zero would mean for ever.
std::uint8_t timeout_exponent(core::Time timeout) {
  return static_cast<std::uint8_t>(
      std::clamp(std::ceil(std::log2(core::to_seconds(timeout) / 4.096e-6)), 1.0, 31.0));
}

/// Both ends know both numbers. It differs between connections, so a late packet of an old one does not fit.
std::uint32_t first_packet_number(std::uint32_t from, std::uint32_t to) {
  return core::mix(std::uint64_t{from} << 32U | to) & 0xffffffU;
}

} // namespace

QueuePair::QueuePair(const DevicePort& port, const CompletionQueue& completions, const Shape& shape)
    : port_(port), shape_(shape), staging_(port, 1, staging_size(shape)) {
  ibv_qp_init_attr wanted{
      .send_cq = completions.get(),
      .recv_cq = completions.get(),
      .srq = shape.shared_queue,
      .cap = {.max_send_wr = static_cast<std::uint32_t>(shape.send_requests + shape.get_requests),
              .max_recv_wr = static_cast<std::uint32_t>(shape.receives),
              .max_send_sge = 1,
              .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC};
  // An adapter does not tell its inline limit; it only refuses what is above it.
  for (const std::uint32_t inline_size : {220, 128, 64, 0}) {
    wanted.cap.max_inline_data = shape.signals_every_frame ? 0 : inline_size;
    queue_pair_.reset(ibv_create_qp(port.domain(), &wanted));
    if (queue_pair_) break;
  }
  largest_inline_ = wanted.cap.max_inline_data;
  ibv_qp_attr initial{.qp_state = IBV_QPS_INIT,
                      .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
                      .pkey_index = port.settings().pkey_index,
                      .port_num = port.number()};
  if (!queue_pair_ ||
      ibv_modify_qp(queue_pair_.get(), &initial,
                    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) != 0) {
    throw_cannot("make a queue pair");
  }
  if (shape.receives > 0)
    receives_.emplace(port, shape.receives, shape.receive_size).post_all(queue_pair_.get());
}

bool QueuePair::attach(const PortAddress& peer, std::uint32_t peer_number) {
  const VerbsSettings& settings = port_.settings();
  // A peer that is computing posts no buffers, and is no failure: wait for it 0.64 ms at a time, without end.
  constexpr std::uint8_t not_ready_wait = 12;
  constexpr std::uint8_t without_end = 7;
  const PortAddress own = port_.address();
  ibv_qp_attr state{.qp_state = IBV_QPS_RTR,
                    .path_mtu = static_cast<ibv_mtu>(std::min(own.mtu, peer.mtu)),
                    .rq_psn = first_packet_number(peer_number, number()),
                    .sq_psn = first_packet_number(number(), peer_number),
                    .dest_qp_num = peer_number,
                    .ah_attr = port_.path_to(peer),
                    .max_rd_atomic = std::min(own.reads, peer.reads),
                    .max_dest_rd_atomic = own.reads,
                    .min_rnr_timer = not_ready_wait,
                    .timeout = timeout_exponent(settings.timeout),
                    .retry_cnt = static_cast<std::uint8_t>(settings.retries),
                    .rnr_retry = without_end};
  if (ibv_modify_qp(queue_pair_.get(), &state,
                    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) != 0) {
    return false;
  }
  state.qp_state = IBV_QPS_RTS;
  return ibv_modify_qp(queue_pair_.get(), &state,
                       IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                           IBV_QP_MAX_QP_RD_ATOMIC) == 0;
}

void QueuePair::stop() {
  ibv_qp_attr state{.qp_state = IBV_QPS_ERR};
  ibv_modify_qp(queue_pair_.get(), &state, IBV_QP_STATE);
}

// Room

std::size_t QueuePair::longest_request(ibv_wr_opcode opcode) const {
  return opcode == IBV_WR_SEND ? shape_.receive_size : port_.largest_message();
}

std::size_t QueuePair::requests_for(ibv_wr_opcode opcode, std::size_t size) const {
  return round_up(size, longest_request(opcode)) / longest_request(opcode);
}

/// A frame does not wrap around the end of the ring.
std::size_t QueuePair::padding_before(std::size_t size) const {
  const std::size_t to_the_end = staging_.size() - posted_.bytes % staging_.size();
  return size <= to_the_end ? 0 : to_the_end;
}

bool QueuePair::has_room_for_frame(ibv_wr_opcode opcode, std::size_t size, std::size_t put_size) const {
  return posted_.bytes - completed_.bytes + padding_before(size) + size <= staging_.size() &&
         posted_.requests - completed_.requests + requests_for(opcode, size) +
                 requests_for(IBV_WR_RDMA_WRITE, put_size) <=
             shape_.send_requests;
}

bool QueuePair::has_room_for_get(std::size_t size) const {
  return posted_.requests - completed_.requests + requests_for(IBV_WR_RDMA_READ, size) <=
         shape_.send_requests + shape_.get_requests;
}

// Posting

ibv_sge QueuePair::stage(Parts frame) {
  const std::size_t size = size_of(frame);
  posted_.bytes += padding_before(size);
  std::byte* start = staging_.at(0) + posted_.bytes % staging_.size();
  posted_.bytes += size;
  for (std::byte* next = start; const Bytes part : frame)
    copy_bytes(part, std::exchange(next, next + part.size));
  return staging_.entry(start, size);
}

bool QueuePair::send(Parts frame, std::optional<Finish> finish) {
  return post({IBV_WR_SEND, stage(frame), {}, true}, std::move(finish));
}

bool QueuePair::write(Parts frame, core::RemoteAddress to, bool with_immediate) {
  return post({with_immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE, stage(frame), to, true}, {});
}

bool QueuePair::put(Bytes from, core::RemoteAddress to, Finish finish, Parts notice) {
  return post({IBV_WR_RDMA_WRITE, entry_of(from, finish.registration), to}, {}) &&
         send(notice, std::move(finish));
}

bool QueuePair::get(core::RemoteAddress from, core::MutableBytes to, Finish finish) {
  const ibv_sge local = entry_of(as_const(to), finish.registration);
  return post({IBV_WR_RDMA_READ, local, from}, std::move(finish));
}

bool QueuePair::post(Operation operation, std::optional<Finish> finish) {
  const RemoteKey key = RemoteKey::of(operation.remote.key);
  for (std::uint32_t left = operation.local.length; left > 0; left -= operation.local.length) {
    operation.local.length =
        static_cast<std::uint32_t>(std::min<std::size_t>(left, longest_request(operation.opcode)));
    const bool is_last = operation.local.length == left;
    ibv_send_wr request{
        .wr_id = ++posted_.requests, .sg_list = &operation.local, .num_sge = 1, .opcode = operation.opcode};
    request.wr.rdma = {key.translate(operation.remote.address), static_cast<std::uint32_t>(key.of_adapter)};
    if (!is_last && request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) request.opcode = IBV_WR_RDMA_WRITE;
    if (operation.is_staged && operation.local.length <= largest_inline_)
      request.send_flags |= IBV_SEND_INLINE;
    if (is_last && (finish || shape_.signals_every_frame ||
                    posted_.requests - signalled_.requests >= requests_per_signal ||
                    posted_.bytes - signalled_.bytes >= shape_.largest_frame)) {
      request.send_flags |= IBV_SEND_SIGNALED;
      signals_.push_back({posted_.bytes, std::exchange(finish, std::nullopt)});
      signalled_ = posted_;
    }
    ibv_send_wr* refused = nullptr;
    if (ibv_post_send(queue_pair_.get(), &request, &refused) != 0) return false;
    operation.local.addr += operation.local.length;
    operation.remote.address += operation.local.length;
  }
  return true;
}

std::optional<QueuePair::Finish> QueuePair::on_completion(const ibv_wc& completion) {
  completed_ = {signals_.front().staged, completion.wr_id};
  std::optional<Finish> finish = std::move(signals_.front().finish);
  signals_.pop_front();
  return finish;
}

} // namespace twinrail::backends::verbs
