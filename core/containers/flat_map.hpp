#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "core/types.hpp"

namespace twinrail::core {

/// An open-addressed hash map. Unlike std::unordered_map it allocates nothing per entry, which the
/// small-message path depends on. Inserting or erasing moves other entries.
template <class Key, class Value> class FlatMap {
public:
  FlatMap() = default;
  FlatMap(const FlatMap&) = delete;
  FlatMap& operator=(const FlatMap&) = delete;
  ~FlatMap() = default;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  Value* find(const Key& key) {
    if (is_recent(key)) return &recent_->value;
    if (empty()) return nullptr;
    Slot& slot = slots_[position_of(key)];
    return slot.used ? &(recent_ = &slot)->value : nullptr;
  }

  Value& operator[](const Key& key) { return is_recent(key) ? recent_->value : find_or_insert(key); }

  void erase(const Key& key) {
    if (empty()) return;
    if (const std::size_t at = position_of(key); slots_[at].used) erase_at(at);
  }

  void erase_if(auto is_unwanted) {
    for (std::size_t at = 0; at < capacity_; ++at) {
      while (slots_[at].used && is_unwanted(slots_[at].value)) erase_at(at);
    }
  }

  /// Calls `visit(key, value)` in no useful order.
  void for_each(auto visit) const {
    for (const Slot& slot : slots_) {
      if (slot.used) visit(slot.key, slot.value);
    }
  }

private:
  struct Slot {
    Key key{};
    bool used = false;
    Value value{};
  };

  /// Traffic tends to repeat its last key, and comparing is cheaper than hashing.
  bool is_recent(const Key& key) const { return recent_ != nullptr && recent_->key == key; }

  [[gnu::noinline]] Value& find_or_insert(Key key) {
    if (2 * size_ >= capacity_) grow();
    recent_ = &slots_[position_of(key)];
    if (!recent_->used) {
      recent_->key = key;
      recent_->used = true;
      ++size_;
    }
    return recent_->value;
  }

  std::size_t wrap(std::size_t position) const { return position & (capacity_ - 1); }
  std::size_t home_of(const Key& key) const { return (hash_of(key) * 0x9e3779b97f4a7c15U) >> shift_; }

  std::size_t position_of(const Key& key) const {
    std::size_t at = home_of(key);
    while (slots_[at].used && slots_[at].key != key) at = wrap(at + 1);
    return at;
  }

  /// Later entries of the same run shift back, so lookups need no tombstones.
  void erase_at(std::size_t hole) {
    for (std::size_t at = wrap(hole + 1); slots_[at].used; at = wrap(at + 1)) {
      if (wrap(at - home_of(slots_[at].key)) >= wrap(at - hole)) {
        slots_[hole] = std::move(slots_[at]);
        hole = at;
      }
    }
    slots_[hole] = {};
    recent_ = nullptr;
    --size_;
  }

  [[gnu::noinline]] void grow() {
    capacity_ = capacity_ == 0 ? 4 : 2 * capacity_;
    shift_ = std::countl_zero(capacity_) + 1;
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(capacity_))) {
      if (slot.used) slots_[position_of(slot.key)] = std::move(slot);
    }
  }

  std::vector<Slot> slots_;
  Slot* recent_ = nullptr;
  std::size_t capacity_ = 0;
  std::size_t size_ = 0;
  int shift_ = 0;
};

} // namespace twinrail::core
