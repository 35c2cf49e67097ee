#pragma once

#include <optional>
#include <string>

#include "backends/posix/descriptor.hpp"
#include "backends/posix/ip_address.hpp"
#include "runtime/control/hello.hpp"

namespace twinrail::runtime {

/// Where a job's lead listens for its ranks. The constructors throw Unavailable.
class ControlPort {
public:
  struct Caller {
    Hello hello;
    backends::Descriptor socket;
  };

  /// On any free port.
  explicit ControlPort(const backends::IpAddress& address);
  explicit ControlPort(const std::string& socket_file);

  int descriptor() const { return listener_.number(); }
  /// Such as "10.1.0.1 40512", for `call`.
  const std::string& address() const { return address_; }
  /// Nothing if nobody is waiting, or the caller does not have the key.
  std::optional<Caller> accept(std::uint64_t key) const;

  // These say hello, and return a blocking socket. If that is not open, `errno` says why.
  static backends::Descriptor call(const std::string& address, const Hello& hello);
  static backends::Descriptor call_file(const std::string& socket_file, const Hello& hello);

private:
  void listen_at(const sockaddr& address, socklen_t size);

  backends::Descriptor listener_;
  std::string address_;
};

} // namespace twinrail::runtime
