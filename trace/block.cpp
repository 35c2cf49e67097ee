#include "trace/block.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <zstd.h>

namespace twinrail::trace {
namespace {

using nlohmann::json;

// Ranks compress between two messages, so speed counts for more than size.
constexpr int compression_level = -1;

std::string block_of(BlockHead::Type type, const json& contents) {
  const std::string text = contents.dump(-1, ' ', false, json::error_handler_t::replace);
  return std::string(Compressor().block({.type = type}, core::bytes_in(text)));
}

auto read_json(const std::string& contents, auto read) {
  // Copying and printing JSON recurse, and nothing of ours is nested like that.
  constexpr int deepest = 64;
  try {
    return read(json::parse(contents, [](int depth, json::parse_event_t /*event*/, json& /*value*/) {
      return depth < deepest || (throw BadTrace("its JSON is nested too deeply"), false);
    }));
  } catch (const json::exception& error) {
    throw BadTrace(error.what());
  }
}

} // namespace

std::uint32_t BlockHead::right_crc() const {
  return core::checksum(
      {reinterpret_cast<const std::byte*>(this) + sizeof(crc), sizeof(BlockHead) - sizeof(crc)});
}

Compressor::Compressor() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, compression_level);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
}

std::string_view Compressor::block(BlockHead head, core::Bytes contents) {
  block_.resize(std::max(block_.size(), sizeof(head) + ZSTD_compressBound(contents.size)));
  const std::size_t size = ZSTD_compress2(context_.get(), &block_[sizeof(head)], block_.size() - sizeof(head),
                                          contents.data, contents.size);
  if (ZSTD_isError(size) != 0)
    throw std::runtime_error(fmt::format("cannot compress a trace: {}", ZSTD_getErrorName(size)));
  head.size = static_cast<std::uint32_t>(size);
  head.frame_crc = core::checksum({reinterpret_cast<const std::byte*>(&block_[sizeof(head)]), size});
  head.crc = head.right_crc();
  std::memcpy(block_.data(), &head, sizeof(head));
  return {block_.data(), sizeof(head) + size};
}

void decompress(std::string_view frame, std::size_t most_bytes, std::string& contents) {
  // The two values that stand for errors are above any limit.
  const std::size_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > most_bytes) throw BadTrace("a block does not say how large it is, or is too large");
  contents.resize(size);
  const std::size_t outcome = ZSTD_decompress(contents.data(), size, frame.data(), frame.size());
  if (outcome != size)
    throw BadTrace(fmt::format("a block cannot be decompressed ({})", ZSTD_getErrorName(outcome)));
}

std::size_t whole_blocks(std::string_view bytes) {
  std::size_t whole = 0;
  for (BlockHead head; bytes.size() - whole >= sizeof(head); whole += sizeof(head) + head.size) {
    std::memcpy(static_cast<void*>(&head), &bytes[whole], sizeof(head));
    if (bytes.size() - whole - sizeof(head) < head.size) break;
  }
  return whole;
}

std::string first_block(const Opening& opening) {
  return fmt::format("{}{}\n", signature, format_version) +
         block_of(BlockHead::Type::opening,
                  {{"written_by", opening.written_by},
                   {"backend", opening.backend},
                   {"streams", opening.streams},
                   {"scenario", json::parse(opening.scenario)},
                   {"platform", opening.platform},
                   {"workload", opening.workload},
                   {"protocol_revision", opening.protocol_revision},
                   {"default_keys", opening.default_keys ? json(*opening.default_keys) : json()}});
}

Opening opening_from(const std::string& contents) {
  return read_json(contents, [](const json& read) {
    return Opening{read.at("written_by"),
                   read.at("backend"),
                   read.at("streams"),
                   read.at("scenario").dump(),
                   read.at("platform"),
                   read.value("workload", ""),
                   read.value("protocol_revision", 1U),
                   read.value("default_keys", json()).is_null()
                       ? std::nullopt
                       : std::optional(read["default_keys"].get<std::vector<std::string>>())};
  });
}

std::string last_block(const Ending& ending) {
  return block_of(BlockHead::Type::ending,
                  {{"result", json::parse(ending.result)}, {"crashes", ending.crashes}});
}

Ending ending_from(const std::string& contents) {
  return read_json(contents, [](const json& read) {
    return Ending{read.at("result").dump(), read.at("crashes")};
  });
}

} // namespace twinrail::trace
