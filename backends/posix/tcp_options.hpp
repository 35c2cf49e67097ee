#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <chrono>

#include "backends/posix/descriptor.hpp"

namespace twinrail::backends {

inline void set_socket_option(const Descriptor& socket, int level, int option, int value) {
  setsockopt(socket.number(), level, option, &value, sizeof(value));
}

/// Small messages leave at once, and an idle connection to a host that has vanished closes within that time.
inline void tune_for_control(const Descriptor& socket, std::chrono::seconds notices_within) {
  constexpr int probes = 5;
  const int half = static_cast<int>(notices_within.count() / 2);
  set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, half);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, half / probes);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPCNT, probes);
}

} // namespace twinrail::backends
