#include "backends/verbs/ud_channel.hpp"

namespace twinrail::backends::verbs {
namespace {

constexpr std::uint32_t depth = 256;
// The same for all jobs, so that a stray datagram reaches the rail and is counted there.
constexpr std::uint32_t queue_key = 0x7477696e;

} // namespace

UdChannel::UdChannel(const DevicePort& port)
    : port_(port), completions_(port, 2 * depth), incoming_(port, depth, sizeof(ibv_grh) + largest_datagram),
      outgoing_(port, depth, largest_datagram) {
  ibv_qp_init_attr wanted{
      .send_cq = completions_.get(),
      .recv_cq = completions_.get(),
      .cap = {.max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_UD,
      .sq_sig_all = 1};
  queue_pair_.reset(made(ibv_create_qp(port.domain(), &wanted), "make a datagram queue pair"));
  start();
}

/// Starts the queue pair, or restarts it after an error. A reset keeps its number, which peers know.
void UdChannel::start() {
  ibv_qp_attr state{.qkey = queue_key, .pkey_index = port_.settings().pkey_index, .port_num = port_.number()};
  const auto move_to = [&](ibv_qp_state next, int mask) {
    state.qp_state = next;
    ibv_modify_qp(queue_pair_.get(), &state, IBV_QP_STATE | mask);
  };
  move_to(IBV_QPS_RESET, 0);
  completions_.extract(queue_pair_->qp_num);
  paths_.clear();
  move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  incoming_.post_all(queue_pair_.get());
  move_to(IBV_QPS_RTR, 0);
  move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

bool UdChannel::knows_path_to(core::Rank peer) const {
  const auto known = known_paths_.find(peer);
  return !port_.is_roce() ||
         (known != known_paths_.end() && std::chrono::steady_clock::now() < known->second.until);
}

void UdChannel::send(core::Rank peer, const Address& to, core::Bytes datagram) {
  const auto find_path = [domain = port_.domain(), route = port_.path_to(to.port)] {
    ibv_ah_attr wanted = route;
    return Path(Handle<ibv_ah, ibv_destroy_ah>(ibv_create_ah(domain, &wanted)));
  };
  if (knows_path_to(peer))
    return post(port_.is_roce() ? known_paths_[peer].path : find_path(), to.number, datagram);
  Lookup& lookup = lookups_[peer];
  if (!lookup.path.valid()) lookup = {std::async(std::launch::async, find_path), to.number};
  lookup.datagrams.emplace_back(datagram.data, datagram.data + datagram.size);
}

void UdChannel::finish_lookups() {
  using namespace std::chrono_literals;
  for (auto each = lookups_.begin(); each != lookups_.end();) {
    if (each->second.path.wait_for(0s) != std::future_status::ready) {
      ++each;
      continue;
    }
    auto finished = lookups_.extract(each++);
    const Path path = finished.mapped().path.get();
    if (path) known_paths_[finished.key()] = {path, std::chrono::steady_clock::now() + 1s};
    for (const std::vector<std::byte>& datagram : finished.mapped().datagrams)
      post(path, finished.mapped().queue_pair, {datagram.data(), datagram.size()});
  }
}

void UdChannel::post(const Path& path, std::uint32_t queue_pair, core::Bytes datagram) {
  if (!path || paths_.size() == depth) return;
  std::byte* buffer = outgoing_.at(datagrams_sent_ % depth);
  copy_bytes(datagram, buffer);
  ibv_sge entry = outgoing_.entry(buffer, datagram.size);
  ibv_send_wr request{.sg_list = &entry, .num_sge = 1, .opcode = IBV_WR_SEND};
  request.wr.ud = {path.get(), queue_pair, queue_key};
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(queue_pair_.get(), &request, &refused) != 0) return;
  ++datagrams_sent_;
  paths_.push_back(path);
}

std::optional<core::Bytes> UdChannel::receive() {
  finish_lookups();
  if (const auto read = std::exchange(being_read_, std::nullopt)) incoming_.repost(*read);
  while (const auto completion = completions_.next()) {
    if (completion->status != IBV_WC_SUCCESS) {
      start();
      break;
    }
    if (ReceiveBuffers::is_receive(*completion)) {
      being_read_ = completion;
      return incoming_.contents(*completion).slice(sizeof(ibv_grh), completion->byte_len - sizeof(ibv_grh));
    }
    paths_.pop_front();
  }
  return std::nullopt;
}

} // namespace twinrail::backends::verbs
