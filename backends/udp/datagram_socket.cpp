#include "backends/udp/datagram_socket.hpp"

#include <fmt/core.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "backends/rail/rail_header.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::backends::udp {
namespace {

constexpr std::size_t most_datagrams_in_call = 64;
/// For one call's datagrams, so that large ones still fit the cache.
constexpr std::size_t receiving_room = 512U << 10U;

void require_success(int status, std::string_view attempt, const Device& device) {
  if (status >= 0) return;
  throw Unavailable(fmt::format(R"(cannot {} {} ({}); check the rail's "device")", attempt, device.describe(),
                                std::strerror(errno)));
}

std::uint32_t mtu_of(const Device& device, int socket) {
  ifreq request{};
  device.name.copy(request.ifr_name, sizeof(request.ifr_name) - 1);
  require_success(ioctl(socket, SIOCGIFMTU, &request), "read the MTU of", device);
  return static_cast<std::uint32_t>(request.ifr_mtu);
}

/// A packet that a firewall, a full queue or a lack of memory drops can give an error too. That is only a
/// loss.
bool means_no_route(int error) { return error != EPERM && error != ENOBUFS && error != ENOMEM; }

/// IPv4 gives the traffic class as a byte and IPv6 as an int. Both start with its low bits here.
bool is_marked(const msghdr& message) {
  const cmsghdr* traffic_class = CMSG_FIRSTHDR(&message);
  return traffic_class != nullptr && IPTOS_ECN(*CMSG_DATA(traffic_class)) == IPTOS_ECN_CE;
}

} // namespace

DatagramSocket::DatagramSocket(const Device& device, const UdpSettings& settings, bool uses_ecn) {
  bind_to(device);
  // The kernel grants less without an error, and `receive_buffer` then tells.
  const auto wanted = static_cast<int>(settings.socket_buffer);
  for (const int buffer : {SO_SNDBUF, SO_RCVBUF})
    require_success(setsockopt(descriptor(), SOL_SOCKET, buffer, &wanted, sizeof(wanted)),
                    "size the buffers of a socket on", device);

  mtu_ = std::min<std::uint32_t>(settings.mtu ? *settings.mtu : mtu_of(device, descriptor()), IP_MAXPACKET);
  largest_datagram_ = mtu_ - sizeof(udphdr) - (device.address->is_v4() ? sizeof(iphdr) : sizeof(ip6_hdr));

  const std::size_t count = std::min(receiving_room / largest_datagram_, most_datagrams_in_call);
  incoming_bytes_.resize(count * largest_datagram_);
  for (std::size_t i = 0; i < count; ++i)
    incoming_rooms_.push_back({&incoming_bytes_[i * largest_datagram_], largest_datagram_});
  for (iovec& room : incoming_rooms_) incoming_.push_back({.msg_hdr = {.msg_iov = &room, .msg_iovlen = 1}});
  if (uses_ecn) turn_on_ecn(device);
}

void DatagramSocket::turn_on_ecn(const Device& device) {
  const auto set = [&](int option_v4, int option_v6, int value) {
    const bool is_v4 = device.address->is_v4();
    require_success(setsockopt(descriptor(), is_v4 ? IPPROTO_IP : IPPROTO_IPV6, is_v4 ? option_v4 : option_v6,
                               &value, sizeof(value)),
                    "turn on ECN for a socket on", device);
  };
  set(IP_TOS, IPV6_TCLASS, IPTOS_ECN_ECT0);
  set(IP_RECVTOS, IPV6_RECVTCLASS, 1);
  incoming_classes_.resize(incoming_.size());
}

void DatagramSocket::bind_to(const Device& device) {
  address_ = SocketAddress::of(*device.address, 0);
  socket_ = Descriptor(socket(address_.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  require_success(descriptor(), "open a UDP socket for", device);
  socklen_t size = address_.size();
  require_success(bind(descriptor(), &address_.any, size), "bind to", device);
  require_success(getsockname(descriptor(), &address_.any, &size), "learn the port on", device);
}

std::size_t DatagramSocket::receive_buffer() const {
  int bytes = 0;
  socklen_t size = sizeof(bytes);
  getsockopt(descriptor(), SOL_SOCKET, SO_RCVBUF, &bytes, &size);
  return static_cast<std::size_t>(bytes);
}

// Sending

void DatagramSocket::add(core::Rank peer, const SocketAddress& to, std::span<const core::Bytes> parts) {
  Outgoing& datagram = outgoing_.emplace_back(Outgoing{peer, &to});
  if (!spare_buffers_.empty()) {
    datagram.bytes = std::move(spare_buffers_.back());
    spare_buffers_.pop_back();
  }
  for (const core::Bytes part : parts) append(datagram.bytes, part);
}

std::vector<core::Rank> DatagramSocket::flush() {
  std::vector<core::Rank> unreachable;
  while (!outgoing_.empty()) {
    std::array<iovec, most_datagrams_in_call> pieces;
    std::array<mmsghdr, most_datagrams_in_call> messages;
    const std::size_t count = std::min(outgoing_.size(), messages.size());
    for (std::size_t i = 0; i < count; ++i) {
      Outgoing& datagram = outgoing_[i];
      pieces[i] = {datagram.bytes.data(), datagram.bytes.size()};
      messages[i] = {
          .msg_hdr = {const_cast<sockaddr*>(&datagram.to->any), datagram.to->size(), &pieces[i], 1}};
    }
    const int sent = sendmmsg(descriptor(), messages.data(), static_cast<unsigned>(count), 0);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR)) break;
    // An error is about the first datagram, and the others are tried again.
    if (sent < 0 && means_no_route(errno)) unreachable.push_back(outgoing_.front().peer);
    for (int left = std::max(sent, 1); left > 0; --left) retire_oldest();
  }
  return unreachable;
}

void DatagramSocket::retire_oldest() {
  spare_buffers_.emplace_back(std::move(outgoing_.front().bytes)).clear();
  outgoing_.pop_front();
}

// Receiving

std::span<const Datagram> DatagramSocket::receive() {
  for (std::size_t i = 0; i < incoming_classes_.size(); ++i) {
    incoming_[i].msg_hdr.msg_control = &incoming_classes_[i];
    incoming_[i].msg_hdr.msg_controllen = sizeof(TrafficClass);
  }
  const int count =
      recvmmsg(descriptor(), incoming_.data(), static_cast<unsigned>(incoming_.size()), 0, nullptr);
  received_.clear();
  for (const mmsghdr& message : std::span(incoming_).first(static_cast<std::size_t>(std::max(count, 0)))) {
    const bool is_whole = (message.msg_hdr.msg_flags & MSG_TRUNC) == 0;
    received_.push_back(
        {{static_cast<const std::byte*>(message.msg_hdr.msg_iov->iov_base), is_whole ? message.msg_len : 0},
         is_marked(message.msg_hdr)});
  }
  return received_;
}

} // namespace twinrail::backends::udp
