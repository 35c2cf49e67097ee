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
  std::size_t in_use() const { return items_.size() - free_count_; }

  [[gnu::cold]] [[gnu::noinline]] void grow(std::size_t count) {
    free_.resize(items_.size() + count);
    for (std::size_t i = 0; i < count; ++i) {
      items_.push_back(std::make_unique<T>());
      items_.back()->index = static_cast<std::uint32_t>(items_.size() - 1);
      release(*items_.back());
    }
  }

  T& acquire() {
    if (free_count_ == 0) grow(1);
    return *free_[--free_count_];
  }

  void release(T& item) { free_[free_count_++] = &item; }

  /// Null for an index that was never handed out.
  T* find(std::uint32_t index) const { return index < items_.size() ? items_[index].get() : nullptr; }
  /// For an index that can be trusted.
  T& operator[](std::uint64_t index) const { return *items_[index]; }

  /// Visits free objects too.
  void for_each(auto visit) const {
    for (const auto& item : items_) visit(*item);
  }

private:
  std::vector<std::unique_ptr<T>> items_;
  std::vector<T*> free_; ///< With room for all, so that releasing is a store.
  std::size_t free_count_ = 0;
};

} // namespace twinrail::core
