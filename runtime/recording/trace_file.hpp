#pragma once

#include <atomic>
#include <filesystem>

#include "backends/posix/descriptor.hpp"
#include "backends/posix/shared_memory.hpp"
#include "trace/block.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

/// A trace being written. Processes forked later may append to it too.
class TraceFile {
public:
  /// Begins the file that the scenario names, under another name until `publish`. Throws InputError.
  TraceFile(const Scenario& scenario, std::uint32_t streams);
  /// A spool in memory, for a rank whose supervisor passes its blocks on to the one that has the file.
  TraceFile();
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile();

  /// Once the run is sure to take place, so that one that is refused does not cost an older trace.
  void publish() const;
  /// Whole blocks.
  void append(std::string_view blocks) const;
  /// Takes the details out of the result afterwards, and the faults' hits unless the scenario asks for them.
  void finish(reports::Result& result, const std::vector<std::string>& crashes) const;

  /// Some of the oldest blocks of a spool; none if it is empty.
  std::string take_spooled();

private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
  backends::Descriptor file_;
  bool result_keeps_hits_ = false;
  off_t taken_ = 0;
};

/// One process's events. They gather in memory that its parent shares, so none is lost if it crashes.
class TraceStream {
public:
  TraceStream(const TraceFile& file, std::uint32_t number)
      : file_(file), number_(number), memory_(sizeof(Page)), page_(*memory_.at<Page>(0)) {}

  const TraceFile& file() const { return file_; }

  template <reports::trace::Kind K> void add(core::Bytes header, auto... values) {
    if (page_.jotted() > Page::most_jotted) encode();
    std::uint64_t* start = &page_.jottings[page_.jotted()];
    page_.add(static_cast<std::uint64_t>(reports::trace::jot<K>(start, header, values...) - start));
  }

  /// For a moment when nothing waits for this process.
  void catch_up() {
    if (page_.jotted() > 0) encode();
  }
  void flush();
  /// For the parent, once the process has ended.
  void close();

private:
  struct Page {
    static constexpr std::size_t most_jotted = 512;
    static constexpr std::uint64_t byte = 1U << 12U;
    static constexpr std::uint64_t block = std::uint64_t{1} << 32U;

    /// Counts the words jotted, the bytes encoded and the blocks written, so that one store changes all.
    std::atomic<std::uint64_t> state;
    std::array<std::uint64_t, most_jotted + reports::trace::largest_jotting> jottings;
    std::array<std::byte, reports::trace::largest_event_block> bytes;

    std::uint64_t counts() const { return state.load(std::memory_order_relaxed); }
    std::uint64_t jotted() const { return counts() % byte; }
    core::Bytes encoded() const { return {bytes.data(), counts() % block / byte}; }
    void add(std::uint64_t amount) { state.store(counts() + amount, std::memory_order_release); }
  };

  void encode();
  void encode_in_place();
  void write(reports::trace::BlockHead::Type type);

  const TraceFile& file_;
  std::uint32_t number_;
  backends::SharedMemory memory_;
  Page& page_;
  reports::trace::Compressor compressor_;
  reports::trace::EventCodec codec_;
};

} // namespace twinrail::scenarios
