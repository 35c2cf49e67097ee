#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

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

  Value* find(const Key& key) { return is_recent(key) ? &recent_->value : look_up(key); }

  Value& operator[](const Key& key) { return is_recent(key) ? recent_->value : find_or_insert(key); }

  void erase(const Key& key) {
    if (find(key) != nullptr) erase_at(static_cast<std::size_t>(recent_ - slots_.get()));
  }

  void erase_if(auto is_unwanted) {
    for (std::size_t at = 0; at < capacity_; ++at) {
      while (slots_[at].used && is_unwanted(slots_[at].value)) erase_at(at);
    }
  }

  /// Calls `visit(key, value)` in no useful order.
  void for_each(auto visit) const {
    for (const Slot& slot : std::span(slots_.get(), capacity_)) {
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
  bool is_recent(const Key& key) const {
    return __builtin_expect(recent_ != nullptr && recent_->key == key, 1);
  }

  [[gnu::noinline]] Value* look_up(Key key) {
    Slot* slot = slot_for(key);
    return slot != nullptr && slot->used ? &(recent_ = slot)->value : nullptr;
  }

  [[gnu::noinline]] Value& find_or_insert(Key key) {
    Slot* slot = slot_for(key);
    recent_ = slot != nullptr && slot->used ? slot : insert(key);
    return recent_->value;
  }

  [[gnu::noinline]] Slot* insert(Key key) {
    // A simulation has millions of maps with an entry or two, so the smallest may fill up.
    constexpr std::uint32_t smallest = 2;
    if (capacity_ <= smallest ? size_ == capacity_ : 2 * size_ >= capacity_) grow();
    Slot* slot = slot_for(key);
    slot->key = key;
    slot->used = true;
    ++size_;
    return slot;
  }

  std::size_t wrap(std::size_t position) const { return position & (capacity_ - 1); }
  std::size_t home_of(const Key& key) const {
    return ((hash_of(key) * 0x9e3779b97f4a7c15U) >> 32U) * capacity_ >> 32U;
  }

  /// The key's slot, or else the free one in which it belongs. Null if there is neither.
  Slot* slot_for(const Key& key) const {
    std::size_t at = home_of(key);
    for (std::uint32_t left = capacity_; left > 0; --left, at = wrap(at + 1)) {
      if (!slots_[at].used || slots_[at].key == key) return &slots_[at];
    }
    return nullptr;
  }

  /// Later entries of the same run shift back, so lookups need no tombstones.
  void erase_at(std::size_t hole) {
    slots_[hole] = {};
    for (std::size_t at = wrap(hole + 1); slots_[at].used; at = wrap(at + 1)) {
      if (wrap(at - home_of(slots_[at].key)) >= wrap(at - hole))
        slots_[std::exchange(hole, at)] = std::exchange(slots_[at], {});
    }
    recent_ = nullptr;
    --size_;
  }

  [[gnu::noinline]] void grow() {
    const std::uint32_t before = std::exchange(capacity_, std::max(1U, 2 * capacity_));
    const auto old = std::exchange(slots_, std::make_unique<Slot[]>(capacity_));
    for (Slot& slot : std::span(old.get(), before)) {
      if (slot.used) *slot_for(slot.key) = std::move(slot);
    }
  }

  std::unique_ptr<Slot[]> slots_;
  Slot* recent_ = nullptr;
  std::uint32_t capacity_ = 0;
  std::uint32_t size_ = 0;
};

} // namespace twinrail::core
