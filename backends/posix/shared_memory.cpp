#include "backends/posix/shared_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "twinrail/errors.hpp"

namespace twinrail::backends {

namespace {

[[noreturn]] void refuse_to_share(std::string_view verb, std::string_view fix) {
  throw Unavailable(
      fmt::format("cannot {} the node's shared memory ({}); {}", verb, std::strerror(errno), fix));
}

} // namespace

SharedMemory::SharedMemory(std::size_t size, int memfd)
    : SharedMemory(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_NORESERVE | (memfd < 0 ? MAP_ANONYMOUS : 0), memfd, 0),
                   size) {}

SharedMemory::SharedMemory(void* mapped, std::size_t size) {
  if (mapped == MAP_FAILED) {
    throw Unavailable(fmt::format("cannot map {} bytes of shared memory ({}); raise the address-space limit "
                                  "(ulimit -v), or lower ranks, ring_slots, eager_limit or fragment_size",
                                  size, std::strerror(errno)));
  }
  base_ = {static_cast<std::byte*>(mapped), Unmap{size}};
}

void SharedMemory::Unmap::operator()(std::byte* base) const { munmap(base, size); }

NodeMemory::NodeMemory(std::size_t size) : id_(shmget(IPC_PRIVATE, size, SHM_NORESERVE | S_IRUSR | S_IWUSR)) {
  if (id_ < 0) refuse_to_share("make", "raise kernel.shmmax, kernel.shmall and kernel.shmmni");
  void* const mapped = shmat(id_, nullptr, 0);
  const int error = errno;
  // Linux lets others attach a segment that is marked for removal.
  shmctl(id_, IPC_RMID, nullptr);
  errno = error;
  own_ = SharedMemory(mapped, size);
}

SharedMemory NodeMemory::map(const std::string& name, std::size_t size) {
  const auto id = static_cast<int>(std::strtol(name.c_str(), nullptr, 10));
  shmid_ds segment{};
  if (shmctl(id, IPC_STAT, &segment) != 0 || segment.shm_segsz != size)
    refuse_to_share("open", "run the ranks of a node as one user");
  return {shmat(id, nullptr, 0), size};
}

MemoryFile::MemoryFile(std::size_t size) : memfd_(memfd_create("twinrail", MFD_CLOEXEC)) {
  if (!memfd_.is_open() || ftruncate(memfd_.number(), static_cast<off_t>(size)) != 0)
    refuse_to_share("make", "allow memfd_create");
}

std::string MemoryFile::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), memfd_.number()); }

std::string MemoryFile::own_path() const { return fmt::format("/proc/self/fd/{}", memfd_.number()); }

SharedMemory MemoryFile::map(const std::string& path, std::size_t size) {
  const Descriptor opened(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!opened.is_open()) refuse_to_share("open", "mount /proc");
  return SharedMemory(size, opened.number());
}

} // namespace twinrail::backends
