#pragma once

#include <infiniband/verbs.h>

#include <memory>

#include "backends/rail/real_rail.hpp"

namespace twinrail::backends::verbs {

template <auto Destroy> struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};
template <class T, auto Destroy> using Handle = std::unique_ptr<T, Destroyer<Destroy>>;

/// Throws Unavailable, with errno's text and the usual fix.
[[noreturn]] void throw_cannot(std::string_view what);

template <class T> T* made(T* object, std::string_view what) {
  if (object == nullptr) throw_cannot(what);
  return object;
}

void never_block_on(int descriptor);

/// How others reach a port.
struct PortAddress {
  IpAddress gid;
  std::uint16_t lid = 0;
  std::uint8_t mtu = 0;       ///< An ibv_mtu.
  std::uint8_t reads = 0;     ///< How many it serves at a time.
  std::uint32_t gid_type = 0; ///< An ibv_gid_type.

  /// Such as "RoCE v2 over IPv4". Two ports can reach each other only if this is the same.
  std::string network() const;
};

/// An open adapter, one of its ports and one of that port's GIDs.
class DevicePort {
public:
  /// A device for each GID of each port. Throws Unavailable if there is none at all.
  static std::vector<Device> list_devices(const VerbsSettings& settings);
  explicit DevicePort(const RailConfig& config);

  const Device& device() const { return device_; }
  const VerbsSettings& settings() const { return settings_; }
  ibv_context* context() const { return context_.get(); }
  ibv_pd* domain() const { return domain_.get(); }
  std::uint8_t number() const { return number_; }
  const ibv_device_attr& limits() const { return limits_; }
  std::uint32_t largest_message() const { return attributes_.max_msg_sz; }
  bool is_roce() const { return gid_.gid_type != IBV_GID_TYPE_IB; }
  bool can_share_receives() const { return limits_.max_srq > 0; }
  PortAddress address() const;
  ibv_ah_attr path_to(const PortAddress& peer) const;

  bool is_up() const { return is_up_; }
  /// Reads the adapter's events, and says whether the port has gone down since the last call.
  bool has_gone_down();

private:
  void read_events();
  void find_gid_again();

  VerbsSettings settings_;
  Device device_;
  std::uint8_t number_ = 0;
  ibv_gid_entry gid_{};
  Handle<ibv_context, ibv_close_device> context_;
  Handle<ibv_pd, ibv_dealloc_pd> domain_;
  ibv_device_attr limits_{};
  ibv_port_attr attributes_{};
  bool is_up_ = true;
  bool has_gone_down_ = false;
};

} // namespace twinrail::backends::verbs
