#include "backends/verbs/memory.hpp"

#include <sys/mman.h>

namespace twinrail::backends::verbs {

using core::Access;
using core::Bytes;

Buffers::Buffers(const DevicePort& port, std::size_t count, std::size_t size, bool for_peer)
    : count_(count), size_(size) {
  const std::size_t bytes = count * size;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_cannot("be given buffers");
  memory_ = {static_cast<std::byte*>(memory), Unmap{bytes}};
  const std::uint64_t first_address = for_peer ? 0 : reinterpret_cast<std::uintptr_t>(memory);
  const unsigned flags = IBV_ACCESS_LOCAL_WRITE | (for_peer ? IBV_ACCESS_REMOTE_WRITE : 0);
  region_.reset(
      verbs::made(ibv_reg_mr_iova2(port.domain(), memory, bytes, first_address, flags), "register buffers"));
}

void Buffers::Unmap::operator()(std::byte* memory) const { munmap(memory, bytes); }

Registrations::Blocks::value_type* Registrations::block_around(Bytes range) {
  const auto after = blocks_.upper_bound(range.data);
  if (after == blocks_.begin()) return nullptr;
  auto& block = *std::prev(after);
  return std::less_equal()(range.data + range.size, block.first + block.second.size) ? &block : nullptr;
}

Registration Registrations::make(Bytes range, unsigned flags) {
  const auto attempt = [&] {
    return ibv_reg_mr(port_.domain(), const_cast<std::byte*>(range.data), range.size, flags);
  };
  ibv_mr* region = attempt();
  if (region == nullptr) {
    // Cached registrations count against the locked-memory limit too.
    for (auto& [start, block] : blocks_) block = {block.size};
    region = attempt();
  }
  ++(region != nullptr ? made_ : failures_);
  return region != nullptr ? Registration(region, ibv_dereg_mr) : nullptr;
}

Registration Registrations::for_transfer(Bytes range, Access access) {
  auto* block = block_around(range);
  if (block == nullptr) return make(range, access == Access::write ? IBV_ACCESS_LOCAL_WRITE : 0);
  Registration& whole = block->second.whole;
  if (!whole) whole = make({block->first, block->second.size}, IBV_ACCESS_LOCAL_WRITE);
  return whole;
}

core::Key Registrations::expose(Bytes range, Access access) {
  if (range.data == nullptr) return 0;
  Exposure exposure{range, access};
  if (auto* block = block_around(range)) {
    std::vector<Exposure>& idle = block->second.idle;
    const auto same = std::find_if(idle.begin(), idle.end(), [&](const Exposure& kept) {
      return kept.range.data == range.data && kept.range.size == range.size && kept.access == access;
    });
    if (same != idle.end()) {
      exposure = std::move(*same);
      idle.erase(same);
    }
  }
  if (!exposure.registration) {
    exposure.registration =
        make(range, access == Access::write ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE
                                            : IBV_ACCESS_REMOTE_READ);
    if (!exposure.registration) return 0;
  }
  const core::Key key = key_of(exposure.registration->rkey);
  exposures_[key] = std::move(exposure);
  return key;
}

void Registrations::release(core::Key key) {
  constexpr std::size_t most_idle = 64;
  Exposure exposure = std::move(exposures_.extract(key).mapped());
  auto* block = block_around(exposure.range);
  if (block == nullptr) return;
  std::vector<Exposure>& idle = block->second.idle;
  if (idle.size() == most_idle) idle.erase(idle.begin());
  idle.push_back(std::move(exposure));
}

} // namespace twinrail::backends::verbs
