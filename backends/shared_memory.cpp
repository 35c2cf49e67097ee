#include "backends/shared_memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "backends/unavailable.hpp"

namespace twinrail::backends {

SharedMemory::SharedMemory(std::size_t size, int memfd) {
  const int flags = MAP_SHARED | MAP_NORESERVE | (memfd < 0 ? MAP_ANONYMOUS : 0);
  void* base = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, memfd, 0);
  if (base == MAP_FAILED) {
    throw Unavailable(fmt::format("cannot map {} bytes of shared memory ({}); raise the address-space limit "
                                  "(ulimit -v), or lower ranks, ring_slots, eager_limit or fragment_size",
                                  size, std::strerror(errno)));
  }
  base_ = {static_cast<std::byte*>(base), Unmap{size}};
}

void SharedMemory::Unmap::operator()(std::byte* base) const { munmap(base, size); }

} // namespace twinrail::backends
