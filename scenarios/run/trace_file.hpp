#pragma once

#include <atomic>
#include <filesystem>

#include "backends/descriptor.hpp"
#include "backends/shared_memory.hpp"
#include "reports/trace/block.hpp"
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
  /// Takes the faults' hits out of the result afterwards, unless the scenario asks for them.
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
    if (used() > page_.bytes.size() - reports::trace::largest_event) flush();
    const std::uint64_t state = page_.state.load(std::memory_order_relaxed);
    std::byte* start = &page_.bytes[used()];
    page_.state.store(state + static_cast<std::uint64_t>(codec_.encode<K>(start, header, values...) - start),
                      std::memory_order_release);
  }

  void flush();
  /// For the parent, once the process has ended.
  void close() { write(reports::trace::BlockHead::Type::last_events); }

private:
  struct Page {
    /// The blocks written so far, above the bytes in use: one store changes both.
    std::atomic<std::uint64_t> state;
    std::array<std::byte, reports::trace::largest_event_block> bytes;
  };

  std::uint32_t used() const {
    return static_cast<std::uint32_t>(page_.state.load(std::memory_order_relaxed));
  }
  void write(reports::trace::BlockHead::Type type);

  const TraceFile& file_;
  std::uint32_t number_;
  backends::SharedMemory memory_;
  Page& page_;
  reports::trace::Compressor compressor_;
  reports::trace::EventCodec codec_;
};

} // namespace twinrail::scenarios
