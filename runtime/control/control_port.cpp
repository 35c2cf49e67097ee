#include "runtime/control/control_port.hpp"

#include <fmt/core.h>
#include <netdb.h>

#include <memory>

#include "backends/posix/byte_stream.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

using backends::Descriptor;

/// Zero waits for ever.
void limit_waits(const Descriptor& socket, time_t seconds) {
  const timeval time{seconds, 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.number(), SOL_SOCKET, option, &time, sizeof(time));
}

Descriptor greet(const sockaddr& address, socklen_t size, const Hello& hello) {
  Descriptor socket(::socket(address.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // An address that leads nowhere must not take long, since the next one may be right.
  limit_waits(socket, address.sa_family == AF_UNIX ? 0 : 4);
  if (connect(socket.number(), &address, size) != 0) {
    if (errno == EINPROGRESS) errno = ETIMEDOUT;
    return Descriptor();
  }
  limit_waits(socket, 0);
  return send(socket.number(), &hello, sizeof(hello), MSG_NOSIGNAL) == sizeof(hello) ? std::move(socket)
                                                                                     : Descriptor();
}

} // namespace

ControlPort::ControlPort(const backends::IpAddress& address) {
  auto bound = backends::SocketAddress::of(address, 0);
  socklen_t size = bound.size();
  listen_at(bound.any, size);
  getsockname(descriptor(), &bound.any, &size);
  address_ = fmt::format("{} {}", address.text(), ntohs(bound.v4.sin_port));
}

ControlPort::ControlPort(const std::string& socket_file) : address_(socket_file) {
  const sockaddr_un address = backends::ByteStream::address_of(socket_file);
  listen_at(reinterpret_cast<const sockaddr&>(address), sizeof(address));
}

void ControlPort::listen_at(const sockaddr& address, socklen_t size) {
  listener_ = Descriptor(socket(address.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(descriptor(), &address, size) != 0 || listen(descriptor(), SOMAXCONN) != 0)
    throw Unavailable(fmt::format("cannot listen for the job's ranks: {}", std::strerror(errno)));
}

std::optional<ControlPort::Caller> ControlPort::accept(std::uint64_t key) const {
  Caller caller{.socket = Descriptor(accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC))};
  if (!caller.socket.is_open() && errno == EMFILE)
    throw Unavailable("there are too many open files for this many ranks; raise the limit (ulimit -n)");
  // A stranger must not hold up the job for long.
  limit_waits(caller.socket, 2);
  if (recv(caller.socket.number(), &caller.hello, sizeof(Hello), MSG_WAITALL) != sizeof(Hello) ||
      caller.hello.key != key)
    return std::nullopt;
  limit_waits(caller.socket, 0);
  return caller;
}

Descriptor ControlPort::call(const std::string& address, const Hello& hello) {
  const std::size_t space = address.find(' ');
  const addrinfo wishes{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  errno = EDESTADDRREQ;
  if (getaddrinfo(address.substr(0, space).c_str(), address.substr(space + 1).c_str(), &wishes, &found) != 0)
    return Descriptor();
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  return greet(*found->ai_addr, found->ai_addrlen, hello);
}

Descriptor ControlPort::call_file(const std::string& socket_file, const Hello& hello) {
  const sockaddr_un address = backends::ByteStream::address_of(socket_file);
  return greet(reinterpret_cast<const sockaddr&>(address), sizeof(address), hello);
}

} // namespace twinrail::runtime
