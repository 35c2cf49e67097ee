#pragma once

// It is all in the header, because the library that is preloaded into MPI programs links nothing of ours.

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "backends/posix/descriptor.hpp"

namespace twinrail::backends {

/// A connected socket with buffered, blocking reads and writes. Once the other end has gone, writes are
/// dropped and reads fail.
class ByteStream {
public:
  explicit ByteStream(Descriptor socket) : socket_(std::move(socket)), unread_(chunk) {}

  /// Nothing if it cannot connect, and `errno` then says why.
  static std::optional<ByteStream> connect_to(std::string_view path) {
    const sockaddr_un address = address_of(path);
    Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(socket.number(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0)
      return std::nullopt;
    return ByteStream(std::move(socket));
  }
  static sockaddr_un address_of(std::string_view path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof(address.sun_path) - 1);
    return address;
  }

  int descriptor() const { return socket_.number(); }

  void write(const void* data, std::size_t size) {
    if (unsent_.size() + size > chunk) flush();
    if (size > chunk) return send_all(static_cast<const char*>(data), size);
    if (size > 0) unsent_.append(static_cast<const char*>(data), size);
  }
  void flush() {
    send_all(unsent_.data(), unsent_.size());
    unsent_.clear();
  }

  bool read(void* data, std::size_t size) {
    for (auto* to = static_cast<char*>(data); size > 0;) {
      if (!has_unread() && !refill()) return false;
      const std::size_t taken = std::min(size, end_ - next_);
      std::memcpy(to, &unread_[next_], taken);
      next_ += taken;
      to += taken;
      size -= taken;
    }
    return true;
  }
  bool has_unread() const { return next_ < end_; }
  /// Whether a read would find a byte, or the end, within this time.
  bool is_readable(std::chrono::milliseconds within = {}) const {
    pollfd wanted{descriptor(), POLLIN, 0};
    return has_unread() || poll(&wanted, 1, static_cast<int>(within.count())) > 0;
  }

  template <class Plain> void put(const Plain& value) { write(&value, sizeof(value)); }
  template <class Plain> std::optional<Plain> get() {
    Plain value;
    return read(&value, sizeof(value)) ? std::optional(value) : std::nullopt;
  }

private:
  static constexpr std::size_t chunk = 64U << 10U;

  void send_all(const char* data, std::size_t size) const {
    for (std::size_t done = 0; done < size;) {
      const ssize_t sent = send(descriptor(), data + done, size - done, MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) return;
      done += static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
    }
  }

  bool refill() {
    ssize_t size = 0;
    while ((size = recv(descriptor(), unread_.data(), unread_.size(), 0)) < 0 && errno == EINTR) {}
    next_ = 0;
    end_ = static_cast<std::size_t>(std::max<ssize_t>(size, 0));
    return size > 0;
  }

  Descriptor socket_;
  std::string unsent_;
  std::vector<char> unread_;
  std::size_t next_ = 0;
  std::size_t end_ = 0;
};

} // namespace twinrail::backends
