#include "backends/posix/shared_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "twinrail/errors.hpp"

namespace twinrail::backends {

namespace {

[[noreturn]] void refuse_to_share(std::string_view verb) {
  throw Unavailable(fmt::format(
      "cannot {} the node's shared memory ({}); run the ranks of a node as one user, with /proc mounted",
      verb, std::strerror(errno)));
}

} // namespace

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

NodeMemory::NodeMemory(std::size_t size) : memfd_(memfd_create("twinrail", MFD_CLOEXEC)) {
  if (!memfd_.is_open() || ftruncate(memfd_.number(), static_cast<off_t>(size)) != 0) refuse_to_share("make");
}

std::string NodeMemory::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), memfd_.number()); }

SharedMemory NodeMemory::map(const std::string& path, std::size_t size) {
  const Descriptor opened(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!opened.is_open()) refuse_to_share("open");
  return SharedMemory(size, opened.number());
}

} // namespace twinrail::backends
