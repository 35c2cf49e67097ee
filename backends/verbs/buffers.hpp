#pragma once

#include "backends/verbs/device_port.hpp"

namespace twinrail::backends::verbs {

/// Equal slots of zeroed, registered memory that the rail owns.
class Buffers {
public:
  /// With `for_peer` a peer may write there, counting addresses from zero. Throws Unavailable.
  Buffers(const DevicePort& port, std::size_t count, std::size_t size, bool for_peer = false);

  std::size_t count() const { return count_; }
  std::size_t size() const { return size_; }
  std::byte* at(std::size_t index) const { return memory_.get() + index * size_; }
  std::uint32_t remote_key() const { return region_->rkey; }
  ibv_sge entry(const std::byte* from, std::size_t length) const {
    return {reinterpret_cast<std::uintptr_t>(from), static_cast<std::uint32_t>(length), region_->lkey};
  }

private:
  struct Unmap {
    void operator()(std::byte* memory) const;
    std::size_t bytes;
  };

  std::size_t count_;
  std::size_t size_;
  std::unique_ptr<std::byte, Unmap> memory_;
  Handle<ibv_mr, ibv_dereg_mr> region_;
};

} // namespace twinrail::backends::verbs
