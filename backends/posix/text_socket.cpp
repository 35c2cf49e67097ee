#include "backends/posix/text_socket.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <memory>

#include "backends/posix/tcp_options.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::backends {
namespace {

constexpr std::size_t longest_line = 1U << 20U;
constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

AddressList look_up(const std::string& host, const std::string& port) {
  const addrinfo wishes{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &wishes, &found); error != 0)
    throw Unavailable(fmt::format("cannot find the host {}: {}", host, gai_strerror(error)));
  return {found, freeaddrinfo};
}

/// A host that has vanished is noticed within half a minute, even while a line is on its way.
void tune(const Descriptor& socket) {
  constexpr int seconds = 30;
  tune_for_control(socket, std::chrono::seconds(seconds));
  set_socket_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 1000 * seconds);
}

bool is_only_busy() { return errno == EAGAIN || errno == EINTR; }

} // namespace

TextSocket::TextSocket(Descriptor connected) : socket_(std::move(connected)) { tune(socket_); }

TextSocket::TextSocket(const std::string& host, const std::string& port) {
  const AddressList address = look_up(host, port);
  socket_ = Descriptor(socket(address->ai_family, SOCK_STREAM | socket_flags, 0));
  tune(socket_);
  if (!socket_.is_open() ||
      (connect(socket_.number(), address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS))
    why_closed_ = std::strerror(errno);
}

void TextSocket::send_line(std::string_view line) {
  unsent_.append(line).push_back('\n');
  flush();
}

void TextSocket::flush() {
  if (unsent_.empty()) return;
  const ssize_t sent = send(socket_.number(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (sent >= 0) {
    unsent_.erase(0, static_cast<std::size_t>(sent));
  } else if (!is_only_busy() && why_closed_.empty()) {
    why_closed_ = std::strerror(errno);
  }
}

std::optional<std::string> TextSocket::next_line() {
  flush();
  while (unread_.find('\n') == std::string::npos) {
    std::array<char, 4096> chunk;
    const ssize_t size =
        unread_.size() > longest_line ? 0 : recv(socket_.number(), chunk.data(), chunk.size(), 0);
    if (size <= 0) {
      if (why_closed_.empty() && (size == 0 || !is_only_busy()))
        why_closed_ = size == 0 ? "the other end has closed" : std::strerror(errno);
      return std::nullopt;
    }
    unread_.append(chunk.data(), static_cast<std::size_t>(size));
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

void TextSocket::stop_sending() const { shutdown(socket_.number(), SHUT_WR); }

TextListener::TextListener(const std::string& host) {
  const AddressList address = look_up(host, "0");
  socket_ = Descriptor(socket(address->ai_family, SOCK_STREAM | socket_flags, 0));
  if (!socket_.is_open() || bind(socket_.number(), address->ai_addr, address->ai_addrlen) != 0 ||
      listen(socket_.number(), SOMAXCONN) != 0)
    throw Unavailable(
        fmt::format("cannot listen on {}: {}; name an address of this machine", host, std::strerror(errno)));
}

std::string TextListener::port() const {
  sockaddr_storage address{};
  socklen_t size = sizeof(address);
  std::array<char, NI_MAXSERV> digits{};
  getsockname(socket_.number(), reinterpret_cast<sockaddr*>(&address), &size);
  getnameinfo(reinterpret_cast<sockaddr*>(&address), size, nullptr, 0, digits.data(), digits.size(),
              NI_NUMERICSERV);
  return digits.data();
}

std::optional<TextSocket> TextListener::accept() const {
  Descriptor caller(accept4(socket_.number(), nullptr, nullptr, socket_flags));
  return caller.is_open() ? std::optional(TextSocket(std::move(caller))) : std::nullopt;
}

} // namespace twinrail::backends
