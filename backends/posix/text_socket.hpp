#pragma once

// TCP for the few lines by which two processes agree on rails. Only looking up a host's name blocks.

#include <optional>
#include <string>

#include "backends/posix/descriptor.hpp"

namespace twinrail::backends {

class TextSocket {
public:
  /// Starts to connect. Throws Unavailable if the host is unknown.
  TextSocket(const std::string& host, const std::string& port);
  explicit TextSocket(Descriptor connected);

  void send_line(std::string_view line);
  /// Also sends what has had to wait.
  std::optional<std::string> next_line();
  bool has_unsent() const { return !unsent_.empty(); }
  /// The other end sees this one as closed, and may still send.
  void stop_sending() const;

  /// Why no more lines will come. Empty while they may.
  const std::string& why_closed() const { return why_closed_; }

private:
  void flush();

  Descriptor socket_;
  std::string unsent_;
  std::string unread_;
  std::string why_closed_;
};

class TextListener {
public:
  /// On any free port. Throws Unavailable.
  explicit TextListener(const std::string& host);

  std::string port() const;
  std::optional<TextSocket> accept() const;

private:
  Descriptor socket_;
};

} // namespace twinrail::backends
