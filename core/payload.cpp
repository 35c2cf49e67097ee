#include "core/payload.hpp"

#include <isa-l/crc.h>

#include <cassert>
#include <climits>

namespace twinrail::core {

std::uint32_t checksum(Bytes bytes) {
  if (bytes.data == nullptr || bytes.size == 0) return 0;
  assert(bytes.size <= INT_MAX);
  // ISA-L only reads the buffer, but does not declare it const.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size), ~0U);
}

Bytes PayloadCopy::assign(SendBuffer& from, std::uint64_t offset, std::uint64_t length) {
  size_ = length;
  stored_ = false;
  from.for_each_piece(offset, length, [&](Bytes piece, std::uint64_t position) {
    if (piece.data == nullptr) return;
    if (storage_.size() < length) storage_.resize(length);
    copy_bytes(piece, storage_.data() + position);
    stored_ = true;
  });
  return bytes();
}

Bytes PayloadCopy::assign(Bytes from) {
  SendBuffer buffer(from.data, from.size);
  return assign(buffer, 0, from.size);
}

} // namespace twinrail::core
