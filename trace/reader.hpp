#pragma once

// Everything here throws BadTrace. Memory is one block for each cursor, and 8 bytes for each block of the
// file.

#include <istream>
#include <map>

#include "trace/block.hpp"

namespace twinrail::trace {

class Trace {
public:
  /// The file must be seekable.
  explicit Trace(std::unique_ptr<std::istream> file);

  const Opening& opening() const { return opening_; }
  /// Absent if the file stops early.
  const std::optional<Ending>& ending() const { return ending_; }
  /// Why its events stop before the end of the run; empty if they do not.
  std::string why_cut_short() const;
  /// Those that have events.
  std::vector<std::uint32_t> streams() const;

private:
  friend class Cursor;

  struct Stream {
    std::vector<std::uint64_t> blocks; ///< Where each begins.
    bool is_closed = false;
  };

  void read_signature();
  void find_blocks();
  void add_events(const BlockHead& head, std::uint64_t offset);
  std::optional<BlockHead> sound_head_at(std::uint64_t offset) const;
  std::optional<BlockHead> head_at(std::uint64_t offset) const;
  std::uint64_t torn_bytes_at(std::uint64_t offset) const;
  void read_block(std::uint64_t offset, std::size_t most_bytes, std::string& contents) const;

  std::unique_ptr<std::istream> file_;
  std::uint64_t size_ = 0;
  std::uint32_t version_ = 0;
  Opening opening_;
  std::optional<Ending> ending_;
  std::map<std::uint32_t, Stream> streams_;
};

/// One stream's events, in order.
class Cursor {
public:
  Cursor(const Trace& trace, std::uint32_t stream);
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor() = default;

  /// Null at the end. Valid until the next `advance`.
  const Event* get() const { return at_end_ ? nullptr : &event_; }
  void advance();
  /// How many events came before this one.
  std::uint64_t position() const { return position_; }

private:
  const Trace& trace_;
  std::span<const std::uint64_t> blocks_left_;
  std::string block_;
  core::Bytes unread_;
  EventCodec codec_;
  Event event_;
  std::uint64_t position_ = UINT64_MAX;
  bool at_end_ = false;
};

/// When the stream's ranks started together, on their own clock; or its last time, if they never did.
core::Time common_start(const Trace& trace, std::uint32_t stream);

/// All streams' events by time, which here counts from the common start.
class MergedCursor {
public:
  explicit MergedCursor(const Trace& trace);

  /// Null at the end. Valid until the next call.
  const Event* next();

private:
  struct Source {
    std::unique_ptr<Cursor> cursor;
    core::Time start{};
  };

  std::vector<Source> sources_;
  std::multimap<core::Time, Source*> by_time_;
  Source* current_ = nullptr;
  Event event_;
};

} // namespace twinrail::trace
