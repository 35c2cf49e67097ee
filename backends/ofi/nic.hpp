#pragma once

#include <rdma/fi_tagged.h>

#include "backends/rail/real_rail.hpp"

namespace twinrail::backends::ofi {

/// A libfabric endpoint for reliable tagged messages on one NIC, with all that it takes.
class Nic {
public:
  /// What a transfer is known by. It must stay where it is until its completion.
  using Context = fi_context2;

  struct Completion {
    Context* context = nullptr;
    std::size_t size = 0; ///< Of what a receive got.
    int error = 0;
  };

  /// The provider's NICs. Both throw Unavailable.
  static std::vector<Device> list_devices(const OfiSettings& settings);
  Nic(const RailConfig& config, core::Rank ranks);

  const Device& device() const { return device_; }
  std::vector<std::byte> address() const;
  std::optional<fi_addr_t> add_peer(core::Bytes address);

  // These return `started`, `full` or `failed`.
  core::Posted send(fi_addr_t to, std::uint64_t tag, core::Bytes message, Context& context);
  core::Posted receive(std::uint64_t tag, std::uint64_t ignored_bits, core::MutableBytes room,
                       Context& context);
  /// Also what makes the provider move bytes.
  std::optional<Completion> next_completion();

  /// The only way to stop a transfer that has begun. Nothing works afterwards.
  void shut_down();
  bool is_open() const { return endpoint_ != nullptr; }

private:
  struct Close {
    void operator()(auto* object) const { fi_close(&object->fid); }
  };
  template <class T> using Handle = std::unique_ptr<T, Close>;

  Device device_;
  Handle<fid_fabric> fabric_;
  Handle<fid_domain> domain_;
  Handle<fid_av> peers_;
  Handle<fid_cq> completions_;
  Handle<fid_ep> endpoint_;
};

} // namespace twinrail::backends::ofi
