#include "backends/shared_memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "backends/unavailable.hpp"

namespace twinrail::backends {

SharedMemory::SharedMemory(std::size_t size)
    : base_(static_cast<std::byte*>(
          mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
      size_(size) {
  if (base_ == MAP_FAILED) {
    throw Unavailable(fmt::format("cannot map {} bytes of shared memory ({}); raise the address-space limit "
                                  "(ulimit -v), or lower ranks, ring_slots, eager_limit or fragment_size",
                                  size, std::strerror(errno)));
  }
}

SharedMemory::~SharedMemory() { munmap(base_, size_); }

} // namespace twinrail::backends
