#pragma once

#include <filesystem>

#include "backends/posix/descriptor.hpp"
#include "backends/posix/shared_memory.hpp"
#include "scenarios/scenario.hpp"
#include "trace/stream_writer.hpp"

namespace twinrail::runtime {

/// A trace being written. Processes forked later may append to it too.
class TraceFile {
public:
  /// Begins the file that the scenario names, under another name until `publish`. Throws InputError.
  TraceFile(const scenarios::Scenario& scenario, std::uint32_t streams);
  /// A spool in memory, for a rank whose supervisor passes its blocks on to the one that has the file.
  TraceFile();
  /// Another process's spool, by its `spool_path`.
  explicit TraceFile(const std::string& spool);
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile();

  /// Gives the file its real name. Call it once the run is sure to take place, so that a run that is refused
  /// does not replace an older trace.
  void publish() const;
  /// Whole blocks.
  void append(std::string_view blocks) const;
  /// Takes the details out of the result afterwards, and the faults' hits unless the scenario asks for them.
  void finish(reports::Result& result, const std::vector<std::string>& crashes) const;

  /// Some of the oldest blocks of a spool; none if it is empty.
  std::string take_spooled();
  std::string spool_path() const;
  /// Cuts from a spool the part of a block that its killed writer has left.
  void drop_torn_block() const;

private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
  backends::Descriptor file_;
  bool result_keeps_hits_ = false;
  bool is_own_spool_ = false;
  off_t taken_ = 0;
};

/// One process's events. They gather in memory that its parent shares, so none is lost if the process
/// crashes.
class TraceStream {
public:
  TraceStream(const TraceFile& file, std::uint32_t number,
              const backends::MemorySource& memory = backends::inherited_memory)
      : file_(file), memory_(memory(sizeof(trace::StreamWriter::Page))),
        writer_(*memory_.at<trace::StreamWriter::Page>(0), number,
                std::bind_front(&TraceFile::append, &file)) {}

  const TraceFile& file() const { return file_; }
  trace::StreamWriter& writer() { return writer_; }
  /// The parent saves a dead process's last events, but it may be killed too. This bounds what is then lost.
  void flush_if_stale(core::Time now);
  /// Once no process writes to it any more.
  void close() {
    file_.drop_torn_block();
    writer_.close();
  }

private:
  const TraceFile& file_;
  backends::SharedMemory memory_;
  trace::StreamWriter writer_;
  core::Time flushed_at_{};
};

} // namespace twinrail::runtime
