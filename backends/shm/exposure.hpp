#pragma once

#include <sys/types.h>

#include <atomic>

#include "core/rail.hpp"

namespace twinrail::backends::shm {

/// A range of one rank's private memory that one peer may copy to or from by cross-memory attach.
/// The kernel would let the peer touch anything at any time; this entry makes it keep to the range, and
/// lets the owner take the range back.
class Exposure {
public:
  void open(core::Key key, core::Bytes range);
  /// False while a copy is under way.
  bool try_close(core::Key key);
  /// For when the peer has died in the middle of one.
  void force_close() { state_ = 0; }

  core::Posted write(pid_t owner, core::RemoteAddress to, core::Bytes from);
  core::Posted read(pid_t owner, core::RemoteAddress from, core::MutableBytes to);

private:
  core::Posted copy(bool to_owner, pid_t owner, core::RemoteAddress remote, core::MutableBytes local);

  /// Twice the key while open, and one more during a copy.
  std::atomic<std::uint64_t> state_;
  std::uint64_t address_;
  std::uint64_t size_;
};

/// Lets them attach to this process, where Yama would forbid that.
void allow_attach_by_descendants_of(pid_t ancestor);

} // namespace twinrail::backends::shm
