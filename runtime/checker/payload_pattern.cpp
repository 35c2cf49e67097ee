#include "runtime/checker/payload_pattern.hpp"

namespace twinrail::runtime {
namespace {

constexpr std::uint64_t word_size = sizeof(std::uint64_t);

std::uint64_t word_at(std::uint64_t offset, std::uint64_t message_id) {
  return message_id + offset / word_size * 0x9e3779b97f4a7c15U;
}

std::byte byte_at(std::uint64_t offset, std::uint64_t message_id) {
  return static_cast<std::byte>(word_at(offset, message_id) >> (offset % word_size * 8));
}

} // namespace

void fill_pattern(core::MutableBytes bytes, std::uint64_t message_id) {
  std::uint64_t offset = 0;
  for (; offset + word_size <= bytes.size; offset += word_size) {
    const std::uint64_t word = word_at(offset, message_id);
    std::memcpy(bytes.data + offset, &word, word_size);
  }
  for (; offset < bytes.size; ++offset) bytes.data[offset] = byte_at(offset, message_id);
}

std::optional<std::uint64_t> find_wrong_byte(core::Bytes bytes, std::uint64_t message_id) {
  std::uint64_t offset = 0;
  for (; offset + word_size <= bytes.size; offset += word_size) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data + offset, word_size);
    if (word != word_at(offset, message_id)) break;
  }
  for (; offset < bytes.size; ++offset) {
    if (bytes.data[offset] != byte_at(offset, message_id)) return offset;
  }
  return std::nullopt;
}

} // namespace twinrail::runtime
