#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "backends/posix/descriptor.hpp"
#include "core/payload.hpp"

namespace twinrail::backends {

/// Learns from userfaultfd when watched memory loses its pages: by munmap, mremap, brk, a fixed mmap or
/// madvise, whoever calls those and however. The kernel holds the caller until the event has been read, so a
/// thread reads them.
class UnmapMonitor {
public:
  struct Range {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;

    static Range of(core::Bytes bytes) {
      const auto start = reinterpret_cast<std::uintptr_t>(bytes.data);
      return {start, start + bytes.size};
    }
    bool contains(const Range& other) const { return start <= other.start && other.end <= end; }
    bool overlaps(const Range& other) const { return start < other.end && other.start < end; }
  };

  /// A process has one, since memory can have only one watcher. Null if the kernel refuses.
  static std::shared_ptr<UnmapMonitor> of_this_process();
  explicit UnmapMonitor(Descriptor events);
  UnmapMonitor(const UnmapMonitor&) = delete;
  UnmapMonitor& operator=(const UnmapMonitor&) = delete;
  ~UnmapMonitor();

  bool watch(Range range);
  /// For pages that are present. Shared ones and a file's can be replaced without any event.
  bool is_private(Range range) const;
  /// For pinned pages: whether the range is watched, and every change so far is in the log. Another thread
  /// may have unmapped memory, and a third have mapped it again, before the first has raised its event.
  bool is_settled(Range range) const;
  /// What has lost its pages since the reader's `position` in the log, which this advances.
  std::vector<Range> changes_since(std::uint64_t& position);

private:
  void unwatch_all();
  void read_events();
  void log(Range range) { log_[logged_++ % log_.size()] = range; }

  Descriptor events_;
  Descriptor stop_;
  Descriptor page_flags_;
  std::vector<Range> watched_;

  // Nothing allocates or frees while it holds this lock, since that could raise an event.
  std::mutex lock_;
  std::array<Range, 64> log_{};
  std::uint64_t logged_ = 0;
  std::thread reader_;
};

} // namespace twinrail::backends
