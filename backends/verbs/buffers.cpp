#include "backends/verbs/buffers.hpp"

#include <sys/mman.h>

namespace twinrail::backends::verbs {

Buffers::Buffers(const DevicePort& port, std::size_t count, std::size_t size, bool for_peer)
    : count_(count), size_(size) {
  const std::size_t bytes = count * size;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_cannot("be given buffers");
  memory_ = {static_cast<std::byte*>(memory), Unmap{bytes}};
  const std::uint64_t first_address = for_peer ? 0 : reinterpret_cast<std::uintptr_t>(memory);
  // A ring's stamp must land last. Other buffers are read only after a completion, which follows their bytes.
  const unsigned flags =
      IBV_ACCESS_LOCAL_WRITE | (for_peer ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_RELAXED_ORDERING);
  region_.reset(
      made(ibv_reg_mr_iova2(port.domain(), memory, bytes, first_address, flags), "register buffers"));
}

void Buffers::Unmap::operator()(std::byte* memory) const { munmap(memory, bytes); }

} // namespace twinrail::backends::verbs
