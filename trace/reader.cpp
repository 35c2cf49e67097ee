#include "trace/reader.hpp"

#include <fmt/format.h>

#include <charconv>

namespace twinrail::trace {
namespace {

using Type = BlockHead::Type;

/// A resolved scenario or a result.
constexpr std::size_t largest_text = std::size_t{1} << 30U;
constexpr std::uint32_t most_streams = 1U << 20U;

} // namespace

Trace::Trace(std::unique_ptr<std::istream> file) : file_(std::move(file)) {
  size_ = static_cast<std::uint64_t>(std::max<std::streamoff>(0, file_->seekg(0, std::ios::end).tellg()));
  read_signature();
  find_blocks();
}

void Trace::read_signature() {
  std::array<char, 32> line{};
  file_->seekg(0).getline(line.data(), line.size());
  const std::string_view text(line.data());
  if (!text.starts_with(signature))
    throw BadTrace("it does not begin as a trace does; `twinrail run --record` makes one");
  if (text.ends_with('\r'))
    throw BadTrace("its line ends have been changed; in git, mark traces `binary` in .gitattributes");
  const auto [end, error] = std::from_chars(text.begin() + signature.size(), text.end(), version_);
  if (!file_->good() || error != std::errc() || end != text.end() || version_ == 0)
    throw BadTrace("its first line is damaged");
  if (version_ > format_version) {
    throw BadTrace(fmt::format("it has format version {}, and this twinrail reads up to {}; upgrade twinrail",
                               version_, format_version));
  }
}

std::optional<BlockHead> Trace::sound_head_at(std::uint64_t offset) const {
  BlockHead head;
  if (offset + sizeof(head) > size_) return std::nullopt;
  file_->seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&head), sizeof(head));
  return *file_ && head.crc == head.right_crc() ? std::optional(head) : std::nullopt;
}

/// Nothing if the file ends before the block does.
std::optional<BlockHead> Trace::head_at(std::uint64_t offset) const {
  if (size_ - offset < sizeof(BlockHead)) return std::nullopt;
  const auto head = sound_head_at(offset);
  if (!head) throw BadTrace(fmt::format("the block at byte {} is damaged", offset));
  return size_ - offset - sizeof(BlockHead) >= head->size ? head : std::nullopt;
}

/// A process that is killed in the middle of a write leaves part of a block, and others append after that.
/// Its supervisor writes the same events again. Such a part shows by a head that begins inside it.
std::uint64_t Trace::torn_bytes_at(std::uint64_t offset) const {
  const auto head = sound_head_at(offset);
  const std::uint64_t size = sizeof(BlockHead) + (head ? head->size : 0);
  if (head && (head->type != Type::events || offset + size == size_ || sound_head_at(offset + size)))
    return 0;
  for (std::uint64_t torn = 1; torn < std::min(size, 2 * largest_event_block); ++torn) {
    if (sound_head_at(offset + torn)) return torn;
  }
  return 0;
}

void Trace::read_block(std::uint64_t offset, std::size_t most_bytes, std::string& contents) const {
  const BlockHead head = head_at(offset).value();
  std::string frame(head.size, '\0');
  file_->read(frame.data(), std::ssize(frame));
  try {
    if (core::checksum(core::bytes_in(frame)) != head.frame_crc)
      throw BadTrace("a block's checksum is wrong");
    decompress(frame, most_bytes, contents);
  } catch (const BadTrace& error) {
    throw BadTrace(fmt::format("it is damaged at byte {}: {}", offset, error.what()));
  }
}

void Trace::find_blocks() {
  auto offset = static_cast<std::uint64_t>(file_->tellg());
  auto head = head_at(offset);
  if (!head || head->type != Type::opening) throw BadTrace("it is cut short before its scenario ends");
  std::string contents;
  read_block(offset, largest_text, contents);
  opening_ = opening_from(contents);
  if (opening_.streams == 0 || opening_.streams > most_streams)
    throw BadTrace("its number of streams is out of range");

  std::uint32_t tears = 0;
  for (offset += sizeof(BlockHead) + head->size; !ending_; offset += sizeof(BlockHead) + head->size) {
    // A process dies only once.
    for (std::uint64_t torn = 0; tears < opening_.streams && (torn = torn_bytes_at(offset)) > 0; ++tears)
      offset += torn;
    head = head_at(offset);
    if (!head) break;
    if (head->type == Type::ending) {
      read_block(offset, largest_text, contents);
      ending_ = ending_from(contents);
    } else {
      add_events(*head, offset);
    }
  }
  if (!ending_) return;
  if (offset != size_)
    throw BadTrace(fmt::format("it is damaged: it ends at byte {}, and the file goes on", offset));
  const auto closed =
      std::ranges::count_if(streams_, [](const auto& stream) { return stream.second.is_closed; });
  if (closed != opening_.streams) throw BadTrace("it is damaged: a rank's last events are missing");
}

void Trace::add_events(const BlockHead& head, std::uint64_t offset) {
  Stream& stream = streams_[head.stream];
  const bool is_last = head.type == Type::last_events;
  // A process that was killed just after it wrote a block has left the same events to its supervisor.
  if (is_last && !stream.blocks.empty() && head.sequence == stream.blocks.size() - 1)
    stream.blocks.pop_back();
  if ((!is_last && head.type != Type::events) || head.stream >= opening_.streams || stream.is_closed ||
      head.sequence != stream.blocks.size()) {
    throw BadTrace(fmt::format("it is damaged: the block at byte {} is out of place", offset));
  }
  stream.blocks.push_back(offset);
  stream.is_closed = is_last;
}

std::string Trace::why_cut_short() const {
  if (!ending_) return "The trace has no end: its run was killed, or the file was truncated.";
  return fmt::format("{}", fmt::join(ending_->crashes, " "));
}

std::vector<std::uint32_t> Trace::streams() const {
  std::vector<std::uint32_t> numbers;
  numbers.reserve(streams_.size());
  for (const auto& stream : streams_) numbers.push_back(stream.first);
  return numbers;
}

Cursor::Cursor(const Trace& trace, std::uint32_t stream) : trace_(trace) {
  if (const auto found = trace.streams_.find(stream); found != trace.streams_.end())
    blocks_left_ = found->second.blocks;
  advance();
}

void Cursor::advance() {
  ++position_;
  for (; unread_.size == 0 && !blocks_left_.empty(); blocks_left_ = blocks_left_.subspan(1)) {
    trace_.read_block(blocks_left_.front(), largest_event_block, block_);
    unread_ = core::bytes_in(block_);
    codec_ = EventCodec(trace_.version_);
  }
  at_end_ = unread_.size == 0;
  if (!at_end_) codec_.decode(unread_, event_);
}

core::Time common_start(const Trace& trace, std::uint32_t stream) {
  core::Time last{};
  for (Cursor cursor(trace, stream); cursor.get() != nullptr; cursor.advance()) {
    last = cursor.get()->at;
    if (cursor.get()->kind == Kind::start) break;
  }
  return last;
}

MergedCursor::MergedCursor(const Trace& trace) {
  for (const std::uint32_t stream : trace.streams())
    sources_.push_back({std::make_unique<Cursor>(trace, stream), common_start(trace, stream)});
  for (Source& source : sources_) {
    if (const Event* first = source.cursor->get()) by_time_.emplace(first->at - source.start, &source);
  }
}

const Event* MergedCursor::next() {
  if (current_ != nullptr) {
    current_->cursor->advance();
    // A turn's events stay together.
    const Event* following = current_->cursor->get();
    if (following != nullptr && sets_the_time(following->kind))
      by_time_.emplace(following->at - current_->start, current_);
    if (following == nullptr || sets_the_time(following->kind)) current_ = nullptr;
  }
  if (current_ == nullptr) {
    if (by_time_.empty()) return nullptr;
    current_ = by_time_.extract(by_time_.begin()).mapped();
  }
  event_ = *current_->cursor->get();
  event_.at -= current_->start;
  return &event_;
}

} // namespace twinrail::trace
