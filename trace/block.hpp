#pragma once

// The container: a signature, then blocks that are each compressed and checked by themselves, so that
// several processes can append to one file, and what is there when they stop can be read.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trace/event_codec.hpp"

struct ZSTD_CCtx_s;

namespace twinrail::trace {

/// The file begins with this, the version in decimal, and a line feed.
inline constexpr std::string_view signature = "twinrail trace ";

inline constexpr std::size_t largest_event_block = std::size_t{128} << 10U;

struct BlockHead {
  enum class Type : std::uint32_t { opening, events, last_events, ending };

  std::uint32_t crc = 0; ///< Of the rest of the head.
  Type type{};
  /// A stream is one process's events: a real rank's, or a whole simulation's.
  std::uint32_t stream = 0;
  std::uint32_t sequence = 0; ///< Within the stream.
  std::uint32_t size = 0;     ///< Of the zstd frame that follows.
  /// zstd's own checksum is of the contents, and misses a change to a bit that it does not use.
  std::uint32_t frame_crc = 0;

  std::uint32_t right_crc() const;
};

/// What is known before the run.
struct Opening {
  std::string written_by;
  std::string backend;
  std::uint32_t streams = 1;
  std::string scenario; ///< Resolved, as JSON.
  std::string platform; ///< The text of the file that it names, if any.
  std::string workload; ///< The same.
  std::uint32_t protocol_revision = core::protocol_revision;
  /// The protocol's keys that the scenario left at their defaults. A trace of format 1 does not say.
  std::optional<std::vector<std::string>> default_keys;
};

/// What is known after it.
struct Ending {
  /// As JSON. Its faults say which frames they hit.
  std::string result;
  /// Of processes that ended before their time.
  std::vector<std::string> crashes;
};

class Compressor {
public:
  Compressor();
  /// Valid until the next call.
  std::string_view block(BlockHead head, core::Bytes contents);

private:
  std::shared_ptr<ZSTD_CCtx_s> context_;
  std::string block_;
};

/// With the signature.
std::string first_block(const Opening& opening);
std::string last_block(const Ending& ending);
/// How many of the first bytes are whole blocks.
std::size_t whole_blocks(std::string_view bytes);

// These throw BadTrace.
void decompress(std::string_view frame, std::size_t most_bytes, std::string& contents);
Opening opening_from(const std::string& contents);
Ending ending_from(const std::string& contents);

} // namespace twinrail::trace
