#include "backends/posix/ip_address.hpp"

#include <arpa/inet.h>

#include <bit>
#include <charconv>
#include <cstring>

namespace twinrail::backends {
namespace {

constexpr std::size_t v4_offset = 12;

IpAddress mapped(in_addr v4) {
  IpAddress address{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};
  std::memcpy(&address.bytes[v4_offset], &v4, sizeof(v4));
  return address;
}

} // namespace

std::optional<IpAddress> IpAddress::of(const sockaddr* address) {
  switch (address != nullptr ? address->sa_family : AF_UNSPEC) {
  case AF_INET: return mapped(reinterpret_cast<const sockaddr_in*>(address)->sin_addr);
  case AF_INET6: return std::bit_cast<IpAddress>(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  default: return std::nullopt;
  }
}

bool IpAddress::is_v4() const { return Subnet{mapped({}), 8 * v4_offset}.contains(*this); }

bool IpAddress::is_loopback() const {
  return is_v4() ? bytes[v4_offset] == IN_LOOPBACKNET
                 : bytes == std::bit_cast<IpAddress>(in6addr_loopback).bytes;
}

bool IpAddress::is_link_local() const { return Subnet{{{0xfe, 0x80}}, 10}.contains(*this); }

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? v4_offset : 0], buffer.data(),
                   buffer.size());
}

SocketAddress SocketAddress::of(const IpAddress& ip, in_port_t port) {
  SocketAddress address{.v6 = {AF_INET6, port, 0, std::bit_cast<in6_addr>(ip.bytes), 0}};
  if (ip.is_v4()) address.v4 = {AF_INET, port, {address.v6.sin6_addr.s6_addr32[3]}, {}};
  return address;
}

std::optional<Subnet> Subnet::parse(const std::string& text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos) return std::nullopt;
  Subnet subnet;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + slash + 1, end, subnet.prefix_bits);
  if (error != std::errc() || stop != end || subnet.prefix_bits > 128) return std::nullopt;

  const std::string base = text.substr(0, slash);
  if (inet_pton(AF_INET6, base.c_str(), subnet.base.bytes.data()) == 1) return subnet;
  in_addr v4{};
  if (inet_pton(AF_INET, base.c_str(), &v4) != 1 || subnet.prefix_bits > 32) return std::nullopt;
  return Subnet{mapped(v4), static_cast<unsigned>(subnet.prefix_bits + 8 * v4_offset)};
}

bool Subnet::contains(const IpAddress& address) const {
  for (unsigned bit = 0; bit < prefix_bits; ++bit) {
    if (((base.bytes[bit / 8] ^ address.bytes[bit / 8]) & (0x80U >> bit % 8)) != 0) return false;
  }
  return true;
}

} // namespace twinrail::backends
