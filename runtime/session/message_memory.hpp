#pragma once

#include <memory>

#include "core/payload.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

using Rails = std::vector<std::unique_ptr<core::Rail>>;

/// Page-aligned if it is at least a page long, as benchmark buffers are, and not initialised. The rails are
/// told of its life, so that they may keep it registered.
class Block {
public:
  /// Keeps its memory if that is large enough and not wastefully so. `rails` must outlive the block.
  std::byte* resize(std::uint64_t size, const Rails& rails);
  std::byte* data() const { return memory_.get(); }

private:
  struct Free {
    void operator()(std::byte* memory) const;

    std::uint64_t capacity;
    const Rails* rails; ///< Null if they have not been told.
  };

  std::unique_ptr<std::byte, Free> memory_;
};

/// The buffers of one rank's operations, as the payload mode wants them.
class MessageMemory {
public:
  MessageMemory(scenarios::PayloadMode mode, std::uint64_t largest_buffer, const Rails& rails);

  // `own` is the operation's memory, which only checked payload uses.
  std::byte* for_send(Block& own, std::uint64_t size, std::uint64_t message_id) {
    return mode_ == scenarios::PayloadMode::checked ? filled(own, size, message_id) : shared_out_.data();
  }
  std::byte* for_receive(Block& own, std::uint64_t size) {
    return mode_ == scenarios::PayloadMode::checked ? sized(own, size) : shared_in_.data();
  }
  /// Takes the buffer for reuse, from an operation that no longer needs it but has to be kept.
  void reclaim(Block& own) {
    if (own.data() != nullptr) spare_.push_back(std::move(own));
  }
  /// Spoils a finished send's bytes, so that a protocol that still reads them is caught.
  void on_send_complete(Block& own, std::uint64_t size) const {
    if (mode_ == scenarios::PayloadMode::checked) std::memset(own.data(), 0xdd, size);
  }

private:
  std::byte* sized(Block& own, std::uint64_t size);
  std::byte* filled(Block& own, std::uint64_t size, std::uint64_t message_id);

  scenarios::PayloadMode mode_;
  const Rails& rails_;
  std::vector<Block> spare_;
  // Unchecked operations share two buffers, as those of the OSU benchmarks do.
  Block shared_out_;
  Block shared_in_;
};

} // namespace twinrail::runtime
