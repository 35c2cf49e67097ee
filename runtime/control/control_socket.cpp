#include "runtime/control/control_socket.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "backends/posix/tcp_options.hpp"

namespace twinrail::runtime {
namespace {

struct Prefix {
  std::uint64_t size : 56;
  ControlMessage::Type type : 8;
};

bool would_block() { return errno == EAGAIN || errno == EINTR; }

} // namespace

ControlSocket::ControlSocket(backends::Descriptor connected) : socket_(std::move(connected)) {
  // Between runs nothing else would notice a host that has vanished.
  backends::tune_for_control(socket_, std::chrono::minutes(2));
}

void ControlSocket::send(const ControlMessage& message) {
  if (is_closed()) return;
  const Prefix prefix{message.body.size(), message.type};
  unsent_.append(reinterpret_cast<const char*>(&prefix), sizeof(prefix)).append(message.body);
  flush();
}

void ControlSocket::flush() {
  while (has_unsent()) {
    const ssize_t sent =
        ::send(socket_.number(), &unsent_[sent_], unsent_.size() - sent_, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && would_block()) return;
    // After an error, what the other end had sent can still be read.
    sent_ = sent < 0 ? unsent_.size() : sent_ + static_cast<std::size_t>(sent);
  }
  unsent_.clear();
  sent_ = 0;
}

std::optional<ControlMessage> ControlSocket::take_whole() {
  Prefix prefix{};
  if (unread_.copy(reinterpret_cast<char*>(&prefix), sizeof(prefix)) < sizeof(prefix) ||
      unread_.size() - sizeof(prefix) < std::uint64_t{prefix.size})
    return std::nullopt;
  ControlMessage message{prefix.type, unread_.substr(sizeof(prefix), prefix.size)};
  unread_.erase(0, sizeof(prefix) + prefix.size);
  return message;
}

std::optional<ControlMessage> ControlSocket::receive() {
  flush();
  while (!is_closed()) {
    if (auto message = take_whole()) return message;
    std::array<char, 65536> chunk;
    const ssize_t size = recv(socket_.number(), chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (size < 0 && would_block()) break;
    size > 0 ? void(unread_.append(chunk.data(), static_cast<std::size_t>(size))) : close();
  }
  return std::nullopt;
}

std::optional<ControlMessage> ControlSocket::await() {
  for (;;) {
    if (auto message = receive(); message || is_closed()) return message;
    pollfd wanted = events();
    poll(&wanted, 1, -1);
  }
}

void ControlSocket::await_sent(core::Time at_most) {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::milliseconds>(at_most);
  for (flush(); has_unsent() && std::chrono::steady_clock::now() < deadline; flush()) {
    pollfd wanted{socket_.number(), POLLOUT, 0};
    poll(&wanted, 1, 100);
  }
}

pollfd ControlSocket::events() const {
  return {socket_.number(), static_cast<short>(POLLIN | (has_unsent() ? POLLOUT : 0)), 0};
}

} // namespace twinrail::runtime
