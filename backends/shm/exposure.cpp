#include "backends/shm/exposure.hpp"

#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

namespace twinrail::backends::shm {

using core::Posted;

void Exposure::open(core::Key key, core::Bytes range) {
  address_ = reinterpret_cast<std::uintptr_t>(range.data);
  size_ = range.size;
  state_.store(2 * key, std::memory_order_release);
}

bool Exposure::try_close(core::Key key) {
  std::uint64_t idle = 2 * key;
  return state_.compare_exchange_strong(idle, 0);
}

Posted Exposure::write(pid_t owner, core::RemoteAddress to, core::Bytes from) {
  // An iovec is never const, even where it is only read.
  return copy(true, owner, to, {const_cast<std::byte*>(from.data), from.size});
}

Posted Exposure::read(pid_t owner, core::RemoteAddress from, core::MutableBytes to) {
  return copy(false, owner, from, to);
}

Posted Exposure::copy(bool to_owner, pid_t owner, core::RemoteAddress remote, core::MutableBytes local) {
  std::uint64_t idle = 2 * remote.key;
  if (remote.key == 0 || !state_.compare_exchange_strong(idle, idle + 1)) return Posted::failed;

  const std::uint64_t offset = remote.address - address_;
  Posted outcome = offset <= size_ && local.size <= size_ - offset ? Posted::done : Posted::failed;
  if (outcome == Posted::done && local.data != nullptr) {
    const iovec here{local.data, local.size};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's.
    const iovec there{reinterpret_cast<void*>(remote.address), local.size};
    const ssize_t copied = (to_owner ? process_vm_writev : process_vm_readv)(owner, &here, 1, &there, 1, 0);
    if (copied != static_cast<ssize_t>(local.size))
      outcome = copied < 0 && errno == ESRCH ? Posted::failed : Posted::refused;
  }
  state_.store(2 * remote.key, std::memory_order_release);
  return outcome;
}

void allow_attach_by_descendants_of(pid_t ancestor) {
  // This fails where there is no Yama, and so nothing to allow.
  prctl(PR_SET_PTRACER, ancestor);
}

} // namespace twinrail::backends::shm
