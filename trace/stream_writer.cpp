#include "trace/stream_writer.hpp"

namespace twinrail::trace {

void StreamWriter::encode_in_place() {
  std::byte* start = &page_.bytes[page_.encoded().size];
  const std::byte* end = codec_.encode({page_.staged_words.data(), page_.staged()}, start);
  page_.add(static_cast<std::uint64_t>(end - start) * Page::byte - page_.staged());
}

void StreamWriter::encode() {
  encode_in_place();
  if (page_.encoded().size + page_.staged_words.size() * most_bytes_of_word > page_.bytes.size())
    write(BlockHead::Type::events);
}

void StreamWriter::write(BlockHead::Type type) {
  const auto sequence = static_cast<std::uint32_t>(page_.counts() / Page::block);
  append_(compressor_.block({.type = type, .stream = number_, .sequence = sequence}, page_.encoded()));
  page_.state = (sequence + 1) * Page::block;
  codec_ = EventCodec();
}

void StreamWriter::flush() {
  encode_in_place();
  if (page_.encoded().size > 0) write(BlockHead::Type::events);
}

void StreamWriter::close() {
  // The process has taken its codec with it, and reading the block brings a new one to the same state.
  codec_ = EventCodec();
  Event event;
  for (core::Bytes unread = page_.encoded(); unread.size > 0;) codec_.decode(unread, event);
  encode_in_place();
  write(BlockHead::Type::last_events);
}

} // namespace twinrail::trace
