#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "backends/posix/descriptor.hpp"

namespace twinrail::backends {

inline constexpr std::size_t cache_line = 64;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

/// Zeroed memory that children forked later share. It has no name, so nothing is left behind and the size
/// of /dev/shm does not matter; only pages that are touched take up memory.
class SharedMemory {
public:
  /// With a memfd, it is also shared with all others who map that. Throws Unavailable.
  explicit SharedMemory(std::size_t size, int memfd = -1);

  /// For types whose initial state is all zeros.
  template <class T> T* at(std::size_t offset) const { return reinterpret_cast<T*>(base_.get() + offset); }

private:
  friend class NodeMemory;
  SharedMemory(void* mapped, std::size_t size);

  struct Unmap {
    void operator()(std::byte* base) const;
    std::size_t size;
  };

  std::unique_ptr<std::byte, Unmap> base_;
};

/// Gives memory of the size asked for that all of a node's ranks will share.
using MemorySource = std::function<SharedMemory(std::size_t)>;

inline SharedMemory inherited_memory(std::size_t size) { return SharedMemory(size); }

/// Memory for processes of one node that are not forked from each other. It is a System V segment, since
/// processes in sibling user namespaces may not open each other's descriptors. It goes with the last process
/// that has it. These throw Unavailable.
class NodeMemory {
public:
  explicit NodeMemory(std::size_t size);

  /// Good while this object lives.
  std::string name() const { return std::to_string(id_); }
  static SharedMemory map(const std::string& name, std::size_t size);

private:
  int id_;
  std::optional<SharedMemory> own_;
};

/// A file in memory, which this process's children can open by its path. These throw Unavailable.
class MemoryFile {
public:
  explicit MemoryFile(std::size_t size = 0);

  /// Good while this object lives.
  std::string path() const;
  /// The same for this process and its forks only, whatever namespaces they are in.
  std::string own_path() const;
  static SharedMemory map(const std::string& path, std::size_t size);

private:
  Descriptor memfd_;
};

} // namespace twinrail::backends
