#pragma once

#include <map>

#include "core/parameters.hpp"
#include "trace/event.hpp"

namespace twinrail::reports::listing {

/// Both ends of a message arrive at the same name for it.
struct MessageName {
  core::Rank from = 0;
  core::Rank to = 0;
  /// How many were sent before it between the two, in its context; with its tag, if order is kept by tag
  /// there.
  core::Sequence ordinal = 0;
  core::Context context = 0;
  core::Tag tag = core::any_tag; ///< Only where order is kept by tag.

  auto operator<=>(const MessageName&) const = default; // NOLINT(modernize-use-nullptr): a false alarm
  friend std::uint64_t hash_of(const MessageName& name) {
    return core::mix(core::hash_of(core::Envelope{name.from, name.tag, name.context})) +
           core::mix(static_cast<std::uint64_t>(name.to)) + name.ordinal;
  }

  /// FROM:TO:ORDINAL, and then :CONTEXT and :TAG as far as needed.
  std::string text() const;
  static std::optional<MessageName> parse(const std::string& text);
};

/// An event with what is known of it. Its time counts from the common start.
struct NamedEvent {
  trace::Event event;
  std::optional<MessageName> message;
};

/// The frame of a transmit or an arrival, if it is well formed.
std::optional<core::Frame> frame_of(const trace::Event& event);

/// Works out which message each event is about. Only first frames say so; the rest go by handles and numbers.
class MessageResolver {
public:
  explicit MessageResolver(core::Parameters parameters) : parameters_(std::move(parameters)) {}

  /// Takes every event of a rank, in order. A receive's message is not known until it completes.
  std::optional<MessageName> message_of(const trace::Event& event);

private:
  enum class Handle : std::uint8_t { send_request, send, receive, transfer, get };
  /// What it is, the rank that knows it, the message's sender and receiver, and its value.
  using Alias = std::tuple<Handle, core::Rank, core::Rank, core::Rank, std::int64_t>;

  MessageName name_for(core::Rank from, core::Rank to, const core::Envelope& envelope,
                       core::Sequence ordinal) const;
  std::optional<MessageName> message_in(const trace::Event& event, const core::Frame& frame);
  std::optional<MessageName> look_up(const Alias& alias) const;
  std::optional<MessageName> take(const Alias& alias);

  core::Parameters parameters_;
  std::map<MessageName, core::Sequence> sent_so_far_; ///< By the name of the first.
  std::map<Alias, MessageName> aliases_;
};

/// Picks out one message's story: its events, the receive that took it or those that still could, and the
/// frames that acked its own.
class MessageEvents {
public:
  explicit MessageEvents(MessageName subject) : subject_(subject) {}

  void consider(const trace::Event& event, const std::optional<MessageName>& message);
  /// In order of time.
  std::vector<NamedEvent> events() const;

private:
  struct Numbered {
    core::Rank sender = 0;
    core::Sequence number = 0;
  };

  bool acks_one_of_its_frames(const trace::Event& event, const core::Frame& frame);

  MessageName subject_;
  std::optional<core::WideTag> tag_; ///< Once it has been sent.
  bool was_received_ = false;
  std::uint64_t considered_ = 0;
  // With their positions.
  std::map<std::uint64_t, NamedEvent> chosen_;
  std::map<std::int64_t, std::pair<std::uint64_t, NamedEvent>> receives_; ///< By request.
  std::vector<Numbered> unacked_;
  /// The rank whose last event was an arrival or get of this message.
  std::optional<core::Rank> being_checked_at_;
};

} // namespace twinrail::reports::listing
