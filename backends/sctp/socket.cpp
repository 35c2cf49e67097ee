#include "backends/sctp/socket.hpp"

#include <fmt/core.h>

#include "backends/rail/rail_header.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::backends::sctp {
namespace {

using core::Bytes;
using core::Posted;

constexpr std::size_t largest_read = 128 * 1024;

Descriptor open_socket(int family) {
  Descriptor opened(socket(family, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_SCTP));
  if (opened.is_open()) return opened;
  throw Unavailable(
      fmt::format("the kernel gives no SCTP socket ({}); load its module with `modprobe sctp`, as "
                  "root, and see that /etc/modprobe.d does not bar it",
                  std::strerror(errno)));
}

std::uint32_t milliseconds(core::Time time) {
  return static_cast<std::uint32_t>(std::chrono::ceil<std::chrono::milliseconds>(time).count());
}

} // namespace

std::vector<Device> Socket::list_devices() {
  open_socket(AF_INET);
  return list_interfaces();
}

Socket::Socket(std::span<const Device> devices, const SctpSettings& settings) : buffer_(largest_read) {
  const auto is_v4 = [](const Device& device) { return device.address->is_v4(); };
  socket_ = open_socket(std::all_of(devices.begin(), devices.end(), is_v4) ? AF_INET : AF_INET6);
  tune(settings);
  bind(devices);
}

template <class T> void Socket::set(int level, int option, const T& value) const {
  if (setsockopt(descriptor(), level, option, &value, sizeof(value)) == 0) return;
  throw Unavailable(fmt::format(R"(the kernel refuses SCTP option {} ({}); check the rail's "sctp" settings)",
                                option, std::strerror(errno)));
}

void Socket::tune(const SctpSettings& settings) const {
  const auto streams = static_cast<std::uint16_t>(settings.streams + 1);
  const auto longest_init = static_cast<std::uint16_t>(milliseconds(settings.rto_max));
  set(SOL_SCTP, SCTP_INITMSG, sctp_initmsg{streams, streams, settings.association_retries, longest_init});
  const core::Time initial = std::clamp(settings.rto_initial, settings.rto_min, settings.rto_max);
  set(SOL_SCTP, SCTP_RTOINFO,
      sctp_rtoinfo{.srto_initial = milliseconds(initial),
                   .srto_max = milliseconds(settings.rto_max),
                   .srto_min = milliseconds(settings.rto_min)});
  set(SOL_SCTP, SCTP_ASSOCINFO, sctp_assocparams{.sasoc_asocmaxrxt = settings.association_retries});
  set(SOL_SCTP, SCTP_PEER_ADDR_PARAMS,
      sctp_paddrparams{.spp_hbinterval = milliseconds(settings.heartbeat),
                       .spp_pathmaxrxt = settings.path_retries,
                       .spp_flags = SPP_HB_ENABLE});
  // An ack that is delayed by the usual 200 ms would come after the sender's timer.
  set(SOL_SCTP, SCTP_DELAYED_SACK, sctp_sack_info{.sack_freq = 1});
  set(SOL_SCTP, SCTP_NODELAY, 1);
  set(SOL_SCTP, SCTP_STREAM_SCHEDULER, sctp_assoc_value{.assoc_value = SCTP_SS_RR});
  // Let messages of different associations interleave. Otherwise one peer's half-delivered message would hold
  // up all the others.
  set(SOL_SCTP, SCTP_FRAGMENT_INTERLEAVE, 1);
  set(SOL_SCTP, SCTP_RECVRCVINFO, 1);
  set(SOL_SCTP, SCTP_EVENT, sctp_event{.se_type = SCTP_ASSOC_CHANGE, .se_on = 1});

  for (const int buffer : {SO_SNDBUF, SO_RCVBUF})
    set(SOL_SOCKET, buffer, static_cast<int>(settings.socket_buffer));
}

std::size_t Socket::buffer_size() const {
  const auto granted = [&](int buffer) {
    int bytes = 0;
    socklen_t size = sizeof(bytes);
    getsockopt(descriptor(), SOL_SOCKET, buffer, &bytes, &size);
    return static_cast<std::size_t>(bytes);
  };
  return std::min(granted(SO_SNDBUF), granted(SO_RCVBUF));
}

void Socket::bind(std::span<const Device> devices) {
  in_port_t port = 0;
  for (const Device& device : devices) {
    SocketAddress address = SocketAddress::of(*device.address, port);
    if (sctp_bindx(descriptor(), &address.any, 1, SCTP_BINDX_ADD_ADDR) != 0) {
      throw Unavailable(fmt::format(R"(cannot bind to {} ({}); check the rail's "device")", device.describe(),
                                    std::strerror(errno)));
    }
    // The kernel has chosen the port.
    SocketAddress bound{};
    socklen_t size = sizeof(bound);
    getsockname(descriptor(), &bound.any, &size);
    address.v4.sin_port = port = bound.v4.sin_port;
    const auto* bytes = reinterpret_cast<const std::byte*>(&address);
    addresses_.insert(addresses_.end(), bytes, bytes + address.size());
  }
  if (listen(descriptor(), SOMAXCONN) != 0)
    throw Unavailable(fmt::format("cannot listen for SCTP ({})", std::strerror(errno)));
}

Association Socket::associate(Bytes addresses) const {
  const auto size_at = [&](std::size_t offset) {
    return read_as<sa_family_t>(addresses.data + offset) == AF_INET ? sizeof(sockaddr_in)
                                                                    : sizeof(sockaddr_in6);
  };
  int count = 0;
  for (std::size_t offset = 0; offset < addresses.size; offset += size_at(offset)) ++count;
  // If both ends start at once, SCTP makes one association of the two. So it is looked up either way.
  Association started = 0;
  sctp_connectx(descriptor(), reinterpret_cast<sockaddr*>(const_cast<std::byte*>(addresses.data)), count,
                &started);
  sctp_paddrinfo found{};
  socklen_t size = sizeof(found);
  std::memcpy(reinterpret_cast<std::byte*>(&found) + offsetof(sctp_paddrinfo, spinfo_address), addresses.data,
              size_at(0));
  return getsockopt(descriptor(), SOL_SCTP, SCTP_GET_PEER_ADDR_INFO, &found, &size) == 0
             ? found.spinfo_assoc_id
             : 0;
}

void Socket::abort(Association association) const {
  const sctp_sndrcvinfo info{.sinfo_flags = SCTP_ABORT, .sinfo_assoc_id = association};
  sctp_send(descriptor(), nullptr, 0, &info, MSG_NOSIGNAL);
}

Posted Socket::send(Association association, core::Lane stream, std::span<const Bytes> parts) const {
  std::array<iovec, 3> pieces{};
  std::transform(parts.begin(), parts.end(), pieces.begin(), [](Bytes part) {
    return iovec{const_cast<std::byte*>(part.data), part.size};
  });
  // Not sctp_sendv, which has no way to keep SIGPIPE off.
  const sctp_sndinfo info{.snd_sid = stream, .snd_assoc_id = association};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(info))> control{};
  auto* header = new (control.data()) cmsghdr{CMSG_LEN(sizeof(info)), IPPROTO_SCTP, SCTP_SNDINFO};
  std::memcpy(CMSG_DATA(header), &info, sizeof(info));
  const msghdr message{.msg_iov = pieces.data(),
                       .msg_iovlen = parts.size(),
                       .msg_control = &control,
                       .msg_controllen = sizeof(control)};
  if (sendmsg(descriptor(), &message, MSG_NOSIGNAL) >= 0) return Posted::done;
  return errno == EAGAIN || errno == ENOMEM || errno == EINTR ? Posted::full : Posted::failed;
}

std::optional<Socket::Event> Socket::receive() {
  const iovec room{buffer_.data(), buffer_.size()};
  sctp_rcvinfo info{};
  socklen_t info_size = sizeof(info);
  unsigned info_type = 0;
  int flags = 0;
  const int size =
      sctp_recvv(descriptor(), &room, 1, nullptr, nullptr, &info, &info_size, &info_type, &flags);
  if (size <= 0) return std::nullopt;
  if ((flags & MSG_NOTIFICATION) == 0)
    return Data{info.rcv_assoc_id,
                info.rcv_sid,
                {buffer_.data(), static_cast<std::size_t>(size)},
                (flags & MSG_EOR) != 0};

  const auto* change = reinterpret_cast<const sctp_assoc_change*>(buffer_.data());
  if (change->sac_state == SCTP_COMM_UP) return Established{};
  return Lost{change->sac_assoc_id};
}

} // namespace twinrail::backends::sctp
