#pragma once

#include <atomic>
#include <functional>

#include "trace/block.hpp"

namespace twinrail::trace {

/// Turns one process's events into blocks. An event is first staged as plain words, which is cheap, and is
/// encoded later, when no frame is waiting for the process.
class StreamWriter {
public:
  /// All that has not been written yet. It must start as zeros. It is consistent after every store, so if it
  /// lies in shared memory, another process can close the stream after a crash.
  struct Page {
    static constexpr std::size_t most_staged = 512;
    static constexpr std::uint64_t byte = 1U << 12U;
    static constexpr std::uint64_t block = std::uint64_t{1} << 32U;

    /// Counts the words staged, the bytes encoded and the blocks written, so that one store changes all.
    std::atomic<std::uint64_t> state;
    std::array<std::uint64_t, most_staged + largest_staged_event> staged_words;
    std::array<std::byte, largest_event_block> bytes;

    std::uint64_t counts() const { return state.load(std::memory_order_relaxed); }
    std::uint64_t staged() const { return counts() % byte; }
    core::Bytes encoded() const { return {bytes.data(), counts() % block / byte}; }
    void add(std::uint64_t amount) { state.store(counts() + amount, std::memory_order_release); }
  };

  /// `append` adds a finished block to the file.
  StreamWriter(Page& page, std::uint32_t number, std::function<void(std::string_view)> append)
      : page_(page), number_(number), append_(std::move(append)) {}

  template <Kind K> void add(core::Bytes header, auto... values) {
    if (page_.staged() > Page::most_staged) encode();
    std::uint64_t* start = &page_.staged_words[page_.staged()];
    page_.add(static_cast<std::uint64_t>(stage<K>(start, header, values...) - start));
  }

  /// Encodes what is staged. Call it when nothing waits for this process.
  void catch_up() {
    if (page_.staged() > 0) encode();
  }
  void flush();
  /// Writes the last block. Any process that has the page may do so.
  void close();

private:
  void encode();
  void encode_in_place();
  void write(BlockHead::Type type);

  Page& page_;
  std::uint32_t number_;
  std::function<void(std::string_view)> append_;
  Compressor compressor_;
  EventCodec codec_;
};

} // namespace twinrail::trace
