#include "runtime/session/message_memory.hpp"

#include <cstdlib>

#include "runtime/checker/payload_pattern.hpp"

namespace twinrail::runtime {
namespace {

constexpr std::uint64_t page = 4096;

} // namespace

void Block::Free::operator()(std::byte* memory) const {
  if (rails != nullptr) {
    for (const auto& rail : *rails) rail->on_freeing({memory, capacity});
  }
  std::free(memory);
}

std::byte* Block::resize(std::uint64_t size, const Rails& rails) {
  const std::uint64_t capacity = memory_ ? memory_.get_deleter().capacity : 0;
  // An empty message is mostly a signal between two large ones.
  if (memory_ && size <= capacity && (size == 0 || capacity <= std::max(4 * size, page))) return data();
  memory_.reset();
  const std::uint64_t alignment = size >= page ? page : alignof(std::max_align_t);
  const Free owner{(std::max<std::uint64_t>(size, 1) + alignment - 1) / alignment * alignment,
                   size >= page ? &rails : nullptr};
  memory_ = {static_cast<std::byte*>(std::aligned_alloc(alignment, owner.capacity)), owner};
  if (!memory_) throw std::bad_alloc();
  if (owner.rails != nullptr) {
    for (const auto& rail : rails) rail->on_allocated({data(), owner.capacity});
  }
  return data();
}

MessageMemory::MessageMemory(scenarios::PayloadMode mode, std::uint64_t largest_buffer, const Rails& rails)
    : mode_(mode), rails_(rails) {
  if (mode != scenarios::PayloadMode::unchecked) return;
  // The same bytes on every rank, or puts that share the buffer would spoil each other's checksums.
  for (Block* block : {&shared_out_, &shared_in_})
    std::memset(block->resize(largest_buffer, rails_), 1, largest_buffer);
}

std::byte* MessageMemory::sized(Block& own, std::uint64_t size) {
  if (own.data() == nullptr && !spare_.empty()) {
    own = std::move(spare_.back());
    spare_.pop_back();
  }
  return own.resize(size, rails_);
}

std::byte* MessageMemory::filled(Block& own, std::uint64_t size, std::uint64_t message_id) {
  fill_pattern({sized(own, size), size}, message_id);
  return own.data();
}

} // namespace twinrail::runtime
