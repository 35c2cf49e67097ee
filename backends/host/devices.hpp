#pragma once

#include <span>
#include <vector>

#include "backends/posix/ip_address.hpp"

namespace twinrail::backends {

/// One address of an adapter's port or of a network interface.
struct Device {
  std::string name; ///< Such as "mlx5_0:1" or "eth0".
  std::optional<IpAddress> address;
  std::string detail;
  std::string problem; ///< Why it cannot be used, and the fix. Empty if it can.
  double rate = 0;     ///< In bytes a second, if it is known.
  /// An Ethernet port has such an address even if nobody has set it up.
  bool is_link_only = false;

  bool is_loopback() const { return address && address->is_loopback(); }
  /// The adapter's name, as the operating system and hwloc know it.
  std::string adapter() const { return name.substr(0, name.rfind(':')); }
  std::string describe() const;
};

/// What a scenario asks for: a name, a subnet, or with neither whatever suits.
struct DeviceWish {
  std::string name;
  std::string subnet;
  std::string_view setting = R"(the rail's "device")"; ///< Where the user has said it.

  bool is_stated() const { return !name.empty() || !subnet.empty(); }
};

/// What suits a rail that names no device.
struct DefaultDevice {
  /// The first rail of a kind takes the first device, and so on, wrapping around at the end.
  std::size_t turn = 0;
  /// A job on one machine keeps off the network where it can.
  bool prefers_loopback = true;
};

/// The position of the device to use. Each device's addresses come best first. Throws Unavailable.
std::size_t choose_device(std::span<const Device> devices, const DeviceWish& wish,
                          const DefaultDevice& otherwise);

/// This machine's network interfaces, once for each address. Throws Unavailable.
std::vector<Device> list_interfaces();

/// The working devices that lead off this machine, each once and the fastest first.
std::vector<std::string> names_of_usable(std::span<const Device> devices);

} // namespace twinrail::backends
