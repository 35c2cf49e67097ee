#pragma once

#include <cstddef>

namespace twinrail::core {

/// Starts to fetch the whole object into the cache. The pointer may be null.
template <class T> void prefetch(const T* object, std::size_t size = sizeof(T)) {
  constexpr std::size_t line = 64;
  for (std::size_t offset = 0; object != nullptr && offset < size; offset += line)
    __builtin_prefetch(reinterpret_cast<const char*>(object) + offset);
}

} // namespace twinrail::core
