#include "backends/host/devices.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>

#include "twinrail/errors.hpp"

namespace twinrail::backends {
namespace {

std::string list_of(std::span<const Device> devices) {
  std::vector<std::string> described;
  for (const Device& device : devices) described.push_back(device.describe());
  return fmt::format("{}", fmt::join(described, ", "));
}

/// Returns the first device that fits and works. If some fit and none works, the error says why.
std::size_t first_fitting(std::span<const Device> devices, auto fits, const DeviceWish& wish,
                          std::string_view if_none) {
  const auto working = std::find_if(devices.begin(), devices.end(), [&](const Device& device) {
    return fits(device) && device.problem.empty();
  });
  if (working != devices.end()) return static_cast<std::size_t>(working - devices.begin());
  const auto broken = std::find_if(devices.begin(), devices.end(), fits);
  if (broken != devices.end()) throw Unavailable(fmt::format("{} {}", broken->name, broken->problem));
  throw Unavailable(fmt::format("{}; set {} to one of {}", if_none, wish.setting, list_of(devices)));
}

} // namespace

std::string Device::describe() const {
  if (!address) return detail.empty() ? name : fmt::format("{} ({})", name, detail);
  return fmt::format("{} ({}{}{})", name, address->text(), detail.empty() ? "" : ", ", detail);
}

std::vector<Device> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0)
    throw Unavailable(fmt::format("cannot list interfaces ({})", std::strerror(errno)));
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);

  // The kernel lists IPv4 first. A link-local address would mean nothing to a peer without its scope.
  std::vector<Device> devices;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const auto address = IpAddress::of(each->ifa_addr);
    if (!address || address->is_link_local()) continue;
    const bool is_up = (each->ifa_flags & IFF_RUNNING) != 0;
    devices.push_back({each->ifa_name, address, "",
                       is_up ? "" : "is down; check its cable, or bring it up with `ip link`"});
  }
  return devices;
}

std::vector<std::string> names_of_usable(std::span<const Device> devices) {
  std::vector<Device> usable;
  std::ranges::copy_if(devices, std::back_inserter(usable),
                       [](const Device& device) { return device.problem.empty() && !device.is_loopback(); });
  if (!std::ranges::all_of(usable, &Device::is_link_only))
    std::erase_if(usable, std::mem_fn(&Device::is_link_only));
  std::ranges::stable_sort(usable, std::greater(), &Device::rate);
  std::vector<std::string> names;
  for (const Device& device : usable) {
    if (std::ranges::count(names, device.name) == 0) names.push_back(device.name);
  }
  // A bridge beside other interfaces is nearly always for containers or guests.
  const auto is_bridge = [](const std::string& name) {
    return access(("/sys/class/net/" + name + "/bridge").c_str(), F_OK) == 0;
  };
  if (!std::ranges::all_of(names, is_bridge)) std::erase_if(names, is_bridge);
  return names;
}

std::size_t choose_device(std::span<const Device> devices, const DeviceWish& wish,
                          const DefaultDevice& otherwise) {
  const auto named = [&](const std::string& name) {
    const auto fits = [&](const Device& device) { return device.name == name || device.adapter() == name; };
    return first_fitting(devices, fits, wish, fmt::format("there is no device \"{}\"", name));
  };
  if (!wish.name.empty()) return named(wish.name);
  if (const auto subnet = Subnet::parse(wish.subnet)) {
    const auto fits = [&](const Device& device) {
      return device.address && subnet->contains(*device.address);
    };
    return first_fitting(devices, fits, wish, "no device has an address in " + wish.subnet);
  }

  const auto loopback = std::find_if(devices.begin(), devices.end(), std::mem_fn(&Device::is_loopback));
  if (otherwise.prefers_loopback && loopback != devices.end()) return named(loopback->name);
  const std::vector<std::string> usable = names_of_usable(devices);
  if (!usable.empty()) return named(usable[otherwise.turn % usable.size()]);
  return first_fitting(devices, std::not_fn(&Device::is_loopback), wish, "no device leads to another node");
}

} // namespace twinrail::backends
