#pragma once

#include <map>
#include <unordered_map>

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

/// Deregistered when its last holder lets go.
using Registration = std::shared_ptr<ibv_mr>;

/// Registers users' memory. A registration outlives its use only where the memory's owner has promised to
/// say when that is freed, so none can be stale, and no allocator has to be watched.
class Registrations {
public:
  explicit Registrations(const DevicePort& port) : port_(port) {}

  void on_allocated(core::Bytes memory) { blocks_[memory.data] = {memory.size}; }
  void on_freeing(core::Bytes memory) { blocks_.erase(memory.data); }

  /// For this end of a transfer; null if it cannot be had. With Access::write the adapter may write there.
  Registration for_transfer(core::Bytes range, core::Access access);

  /// Each exposure has a registration to itself, or revoking one would end the others.
  core::Key expose(core::Bytes range, core::Access access);
  void revoke(core::Key key) { exposures_.erase(key); }
  void release(core::Key key);

  std::uint64_t made() const { return made_; }
  std::uint64_t failures() const { return failures_; }

private:
  struct Exposure {
    core::Bytes range;
    core::Access access{};
    Registration registration;
  };

  struct Block {
    std::uint64_t size = 0;
    Registration whole;
    std::vector<Exposure> idle;
  };

  using Blocks = std::map<const std::byte*, Block>;
  Blocks::value_type* block_around(core::Bytes range);
  Registration make(core::Bytes range, unsigned flags);

  const DevicePort& port_;
  Blocks blocks_;
  std::unordered_map<core::Key, Exposure> exposures_;
  std::uint64_t made_ = 0;
  std::uint64_t failures_ = 0;
};

/// An adapter's key may be zero, and a core::Key may not.
constexpr core::Key key_of(std::uint32_t remote_key) { return core::Key{1} << 32U | remote_key; }

} // namespace twinrail::backends::verbs
