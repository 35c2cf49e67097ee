#pragma once

#include <cstddef>

namespace twinrail::backends {

inline constexpr std::size_t cache_line = 64;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

/// Zeroed memory that children forked later share. It has no name, so nothing is left behind and the size
/// of /dev/shm does not matter; only pages that are touched take up memory.
class SharedMemory {
public:
  /// Throws Unavailable.
  explicit SharedMemory(std::size_t size);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  /// For types whose initial state is all zeros.
  template <class T> T* at(std::size_t offset) const { return reinterpret_cast<T*>(base_ + offset); }

private:
  std::byte* base_;
  std::size_t size_;
};

} // namespace twinrail::backends
