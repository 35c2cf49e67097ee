#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace twinrail::backends {

/// IPv6, or IPv4 mapped into it as RoCE's GIDs have it.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  /// Nothing for another family.
  static std::optional<IpAddress> of(const sockaddr* address);

  bool is_v4() const;
  bool is_loopback() const;
  bool is_link_local() const;
  /// Lower for the address that is likelier to lead to another node.
  int preference() const { return is_link_local() ? 2 : is_v4() ? 0 : 1; }
  std::string text() const;
};

/// An address and a port, as the socket calls take them. The port is in the same place in both families.
union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;

  static SocketAddress of(const IpAddress& ip, in_port_t port);
  socklen_t size() const { return any.sa_family == AF_INET ? sizeof(v4) : sizeof(v6); }
};

struct Subnet {
  IpAddress base;
  unsigned prefix_bits = 0;

  /// Such as "10.1.0.0/16" or "fd00::/64".
  static std::optional<Subnet> parse(const std::string& text);
  bool contains(const IpAddress& address) const;
};

} // namespace twinrail::backends
