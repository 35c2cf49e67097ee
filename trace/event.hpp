#pragma once

// What goes into an endpoint and what it decides. docs/traces.md is the format's reference. Stored traces
// depend on the numbers of the kinds and on their fields, so these lists may only grow.

#include <array>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "core/wire.hpp"

namespace twinrail::trace {

/// A file that is no trace, or a damaged one.
class BadTrace : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

enum class Kind : std::uint8_t {
  turn,
  timer,
  start,
  send,
  receive,
  probe,
  complete,
  arrive,
  freed,
  sent,
  got,
  room,
  failure,
  bad_sum,
  connect,
  transmit,
  get,
  make_ring,
  expose,
  revoke,
  release,
  reopen,
  ask_busy,
  announce,
  compute,
  pacing,
  lag,
  flush,
  discard,
  gone,
  claim,
  fetch,
  cancel,
  held_up,
};

/// What replay does with an event. Every kind states its own in `layouts`.
enum class Category : std::uint8_t {
  clock,    ///< It sets the rank's time.
  call,     ///< Replay makes this call on the endpoint.
  news,     ///< Replay reports this from a rail.
  checksum, ///< Replay fails the checksum that the endpoint is verifying.
  decision, ///< The endpoint must do this again.
  remark,   ///< It is for reports only. The endpoint never saw it.
};

enum class Field : std::uint8_t {
  rank,
  time,
  overdue,
  rail,
  peer,
  tag,
  context,
  size,
  mode,
  request,
  ordinal,
  error,
  path,
  lane,
  slot,
  token,
  key,
  access,
  epoch,
  part,
  change,
  answer,
  latency,
  jitter,
  bandwidth,
  duration,
  packet_size,
  window,
  position,
  ignore,
  immediate,
  marked,
  queued,
  paused,
};

inline constexpr auto field_names = std::to_array<std::string_view>(
    {"rank",     "time",    "overdue",   "rail",      "peer",     "tag",         "context",
     "size",     "mode",    "request",   "ordinal",   "error",    "path",        "lane",
     "slot",     "token",   "key",       "access",    "epoch",    "part",        "change",
     "answer",   "latency", "jitter",    "bandwidth", "duration", "packet_size", "window",
     "position", "ignore",  "immediate", "marked",    "queued",   "paused"});

/// A transmit's `path`.
enum class Way : std::uint8_t { queue, ring, put, ack, control, probe };

/// Whether a frame that goes this way spends a credit or a ring credit.
constexpr bool spends_credit(Way way) { return way <= Way::put; }
constexpr Way way_of(core::Path path) {
  return path == core::Path::control ? Way::control : path == core::Path::ring ? Way::ring : Way::queue;
}
constexpr core::Path path_of(Way way) {
  return !spends_credit(way) ? core::Path::control : way == Way::ring ? core::Path::ring : core::Path::queue;
}

struct Layout {
  static constexpr std::size_t most_fields = 8;

  /// `decided` are the core's doing, and are compared on replay. `others` follow them.
  constexpr Layout(std::string_view kind_name, Category kind_category, std::initializer_list<Field> decided,
                   std::initializer_list<Field> others, bool with_header = false)
      : name(kind_name), category(kind_category), compared(decided.size()),
        count(decided.size() + others.size()), has_header(with_header) {
    std::copy(others.begin(), others.end(), std::copy(decided.begin(), decided.end(), storage.begin()));
  }
  constexpr std::span<const Field> fields() const { return {storage.data(), count}; }

  std::string_view name;
  Category category;
  std::size_t compared;
  std::size_t count;
  bool has_header;
  std::array<Field, most_fields> storage{};
};

inline constexpr auto layouts = [] {
  using enum Category;
  using enum Field;
  return std::to_array<Layout>({
      {"turn", clock, {}, {rank, time}},
      {"timer", clock, {}, {rank, time, overdue}},
      {"start", clock, {}, {rank, time}},
      {"send", call, {}, {request, peer, tag, context, size, mode, immediate}},
      {"receive", call, {}, {request, peer, tag, context, size, ignore}},
      {"probe", call, {}, {request, peer, tag, context}},
      {"complete", decision, {request, peer, tag, context, size, ordinal, error}, {}},
      {"arrive", news, {}, {rail, peer, size, marked}, true},
      {"freed", remark, {}, {rail, peer, path}}, // Only in format 1.
      {"sent", news, {}, {rail, peer, token}},
      {"got", news, {}, {rail, peer, token}},
      {"room", news, {}, {rail, peer}},
      {"failure", news, {}, {rail, peer}},
      {"bad_sum", checksum, {}, {part}},
      {"connect", decision, {rail, peer}, {answer, latency, jitter, bandwidth, packet_size, window}},
      {"transmit", decision, {rail, peer, path, lane, slot, size}, {token, answer}, true},
      {"get", decision, {rail, peer, size, token}, {answer}},
      {"make_ring", decision, {rail, peer}, {key}},
      {"expose", decision, {rail, peer, size, access}, {key}},
      {"revoke", decision, {rail, key}, {}},
      {"release", decision, {rail, key}, {}},
      {"reopen", decision, {rail, peer, epoch}, {}},
      {"ask_busy", decision, {rail, peer}, {answer}},
      {"announce", decision, {rail, peer, change}, {}},
      {"compute", remark, {}, {duration}},
      {"pacing", remark, {}, {}},
      {"lag", remark, {}, {duration}},
      {"flush", call, {}, {}},
      {"discard", news, {}, {rail, peer, epoch, path, position, size}},
      {"gone", news, {}, {rail, peer}},
      {"claim", call, {}, {request, peer, tag, context, ignore}},
      {"fetch", call, {}, {request, size}},
      {"cancel", call, {}, {request}},
      {"held_up", remark, {}, {rail, peer, queued, paused}},
  });
}();

static_assert(layouts.size() == static_cast<std::size_t>(Kind::held_up) + 1);
static_assert(field_names.size() == static_cast<std::size_t>(Field::paused) + 1);

constexpr const Layout& layout_of(Kind kind) { return layouts[static_cast<std::size_t>(kind)]; }
constexpr Category category_of(Kind kind) { return layout_of(kind).category; }
constexpr bool sets_the_time(Kind kind) { return category_of(kind) == Category::clock; }
constexpr bool is_remark(Kind kind) { return category_of(kind) == Category::remark; }

/// Code that handles a category kind by kind asserts this count, so that a new kind does not compile until it
/// is handled.
constexpr std::ptrdiff_t kinds_in(Category category) {
  return std::ranges::count(layouts, category, &Layout::category);
}

/// A frame's header without what differs from run to run and tells of the payload: checksums and addresses.
class BareHeader {
public:
  using Words = std::array<std::uint64_t, core::max_header / sizeof(std::uint64_t)>;

  /// Calls `visit(index, word)` for a header of at most core::max_header bytes. The last word is padded with
  /// zeros.
  static void for_each_word(core::Bytes header, auto visit) {
    constexpr std::size_t width = sizeof(std::uint64_t);
    const auto [first_address, last_address] = offsets_of_addresses(header);
    // An ack frame has a running total in place of a data checksum.
    const bool is_ack =
        header.size >= sizeof(core::Prefix) &&
        static_cast<core::FrameType>(header.data[offsetof(core::Prefix, type)]) == core::FrameType::ack;
    const auto take = [&, first = first_address / width, last = last_address / width](std::size_t index,
                                                                                      std::size_t bytes) {
      std::uint64_t word = 0;
      std::memcpy(&word, header.data + index * width, bytes);
      if (index == offsetof(core::Prefix, header_crc) / width) word &= ~std::uint64_t{UINT32_MAX};
      if (index == offsetof(core::Prefix, data_crc) / width && !is_ack) word &= UINT32_MAX;
      visit(index, index == first || index == last ? 0 : word);
    };
    for (std::size_t index = 0; index < header.size / width; ++index) take(index, width);
    // An eager header's rest is spelt out, since a copy of unknown length is a call.
    if (const std::size_t rest = header.size % width; rest > 0)
      rest == 4 ? take(header.size / width, 4) : take(header.size / width, rest);
  }

  void assign(core::Bytes header) {
    size_ = header.size;
    for_each_word(header, [this](std::size_t index, std::uint64_t word) { words_[index] = word; });
  }
  core::Bytes bytes() const { return {reinterpret_cast<const std::byte*>(words_.data()), size_}; }
  bool operator==(const BareHeader& other) const {
    return size_ == other.size_ && std::memcmp(words_.data(), other.words_.data(), size_) == 0;
  }

private:
  /// Past the end if it has none. A long header whose type has been damaged may have been of either kind.
  static std::pair<std::size_t, std::size_t> offsets_of_addresses(core::Bytes header) {
    constexpr std::size_t target = sizeof(core::Prefix) + offsetof(core::ClearToSendBody, address);
    constexpr std::size_t source = sizeof(core::Prefix) + offsetof(core::FragmentBody, source.address);
    constexpr std::size_t none = core::max_header;
    // Only a first frame with wide fields is long and ends in half a word.
    if (header.size < source || header.size % sizeof(std::uint64_t) != 0) return {none, none};
    const core::Prefix prefix = core::prefix_of(header);
    if (prefix.type == core::FrameType::clear_to_send) return {target, target};
    if (prefix.type == core::FrameType::fragment) return {source, source};
    if (prefix.type == core::FrameType::ack && !prefix.has(core::flag::numbered)) return {none, none};
    return {target, source};
  }

  Words words_;
  std::size_t size_ = 0;
};

struct Event {
  /// The answer to a decision that no rail has been asked about.
  static constexpr std::int64_t unknown = INT64_MIN;

  Kind kind{};
  core::Rank rank = 0;
  core::Time at{}; ///< On the rank's own clock.
  /// Only those of the kind's layout mean anything.
  std::array<std::int64_t, field_names.size()> values{};
  BareHeader header;

  std::int64_t& operator[](Field field) { return values[static_cast<std::size_t>(field)]; }
  std::int64_t operator[](Field field) const { return values[static_cast<std::size_t>(field)]; }
  template <class T> T as(Field field) const { return static_cast<T>((*this)[field]); }
  core::Envelope envelope() const {
    return {as<core::Rank>(Field::peer), (*this)[Field::tag], as<core::Context>(Field::context)};
  }

  /// Whether the first `fields` of the layout are equal, and the kind and the header.
  bool agrees_with(const Event& other, std::size_t fields) const;
};

// A connect's `answer` says whether the rail leads to the peer, and what it can do there.
std::int64_t abilities_of(const std::optional<core::Route>& route);
std::optional<core::Route> route_of(const Event& connect);

} // namespace twinrail::trace
