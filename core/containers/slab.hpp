#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace twinrail::core {

/// For an object of a Slab that is on no list of its own.
template <class T> struct ForwardHook { T* next = nullptr; };

/// Recycled objects with stable addresses, each knowing its `index`. Indices are what travels as a
/// handle, because they can be checked. A recycled object keeps its old contents, apart from its `hook.next`,
/// by which the free ones are linked.
template <class T> class Slab {
public:
  std::size_t capacity() const { return items_.size(); }
  std::size_t in_use() const { return in_use_; }
  bool is_used_up() const { return free_ == nullptr; }

  [[gnu::cold]] [[gnu::noinline]] void grow(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      T& item = *items_.emplace_back(std::make_unique<T>());
      item.index = static_cast<std::uint32_t>(items_.size() - 1);
      item.hook.next = std::exchange(free_, &item);
    }
  }

  T& acquire() {
    if (is_used_up()) grow(1);
    ++in_use_;
    return *std::exchange(free_, static_cast<T*>(free_->hook.next));
  }

  void release(T& item) {
    --in_use_;
    item.hook.next = std::exchange(free_, &item);
  }

  /// Null for an index that was never handed out.
  T* find(std::uint32_t index) const { return index < items_.size() ? items_[index].get() : nullptr; }
  /// For an index that can be trusted.
  T& operator[](std::uint64_t index) const { return *items_[index]; }

  /// In the order in which they will be handed out.
  void for_each_free(auto visit) const {
    for (const T* item = free_; item != nullptr; item = static_cast<const T*>(item->hook.next)) visit(*item);
  }
  /// Visits free objects too.
  void for_each(auto visit) const {
    for (const auto& item : items_) visit(*item);
  }

private:
  std::vector<std::unique_ptr<T>> items_;
  T* free_ = nullptr;
  std::size_t in_use_ = 0;
};

} // namespace twinrail::core
