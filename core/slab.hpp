#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace twinrail::core {

/// Recycled objects with stable addresses, each knowing its `index`. Indices are what travels as a
/// handle, because they can be checked. A recycled object keeps its old contents.
template <class T> class Slab {
public:
  std::size_t capacity() const { return items_.size(); }
  std::size_t in_use() const { return items_.size() - free_.size(); }

  [[gnu::noinline]] void grow(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      items_.push_back(std::make_unique<T>());
      items_.back()->index = static_cast<std::uint32_t>(items_.size() - 1);
      free_.push_back(items_.back().get());
    }
  }

  T& acquire() {
    if (free_.empty()) grow(1);
    T& item = *free_.back();
    free_.pop_back();
    return item;
  }

  void release(T& item) { free_.push_back(&item); }

  /// Null for an index that was never handed out.
  T* find(std::uint32_t index) const { return index < items_.size() ? items_[index].get() : nullptr; }

  /// Visits free objects too.
  void for_each(auto visit) const {
    for (const auto& item : items_) visit(*item);
  }

private:
  std::vector<std::unique_ptr<T>> items_;
  std::vector<T*> free_;
};

} // namespace twinrail::core
