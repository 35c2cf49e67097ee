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

void scatter_in_pieces(Bytes from, ReceiveBuffer& to, std::uint64_t offset) {
  to.for_each_piece(offset, from.size, [&](MutableBytes piece, std::uint64_t position) {
    copy_bytes(from.slice(position, piece.size), piece.data);
  });
}

Bytes PayloadCopy::assign(SendBuffer& from, std::uint64_t offset, std::uint64_t length) {
  std::byte* to = nullptr;
  from.for_each_piece(offset, length, [&](Bytes piece, std::uint64_t position) {
    if (piece.data == nullptr) return;
    to = room_for(length);
    copy_bytes(piece, to + position);
  });
  return {to, length};
}

std::byte* PayloadCopy::grow(std::uint64_t size) {
  const std::uint64_t blocks = size / sizeof(Block) + 1;
  storage_ = std::make_unique_for_overwrite<Block[]>(1 + blocks);
  storage_[0].capacity = blocks * sizeof(Block);
  return data();
}

} // namespace twinrail::core
