#pragma once

#include <deque>

#include "studies/exhaustive/world.hpp"

namespace twinrail::studies::exhaustive {

/// Numbers the states that a search has seen, from 0. It keeps each whole, so two are never confused.
class StateTable {
public:
  using Index = std::uint32_t;

  Index size() const { return static_cast<Index>(starts_.size() - 1); }

  void get(Index index, State& state) const { state.assign(begin_of(index), begin_of(index + 1)); }

  Index find_or_add(const State& state) {
    if (2 * std::size_t{size()} >= slots_.size()) grow();
    const std::uint32_t hash = hash_of(state);
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.index == none) {
        slot = {size(), hash};
        words_.insert(words_.end(), state.begin(), state.end());
        starts_.push_back(words_.size());
        return slot.index;
      }
      if (slot.hash == hash &&
          std::equal(state.begin(), state.end(), begin_of(slot.index), begin_of(slot.index + 1)))
        return slot.index;
    }
  }

private:
  static constexpr Index none = UINT32_MAX;

  struct Slot {
    Index index = none;
    std::uint32_t hash = 0;
  };

  static std::uint32_t hash_of(const State& state) {
    std::uint64_t hash = 0;
    for (const std::uint32_t word : state) hash = core::mix(hash + word + 1);
    return static_cast<std::uint32_t>(hash);
  }

  std::deque<std::uint32_t>::const_iterator begin_of(Index index) const {
    return words_.begin() + static_cast<std::ptrdiff_t>(starts_[index]);
  }

  void grow() {
    const std::vector<Slot> old =
        std::exchange(slots_, std::vector<Slot>(std::max<std::size_t>(64, 2 * slots_.size())));
    for (const Slot& slot : old) {
      if (slot.index == none) continue;
      std::size_t at = slot.hash;
      while (slots_[at & (slots_.size() - 1)].index != none) ++at;
      slots_[at & (slots_.size() - 1)] = slot;
    }
  }

  // In pieces, since a vector would need three times its size while it grows.
  std::deque<std::uint32_t> words_;
  std::deque<std::size_t> starts_{0};
  std::vector<Slot> slots_;
};

} // namespace twinrail::studies::exhaustive
