#pragma once

#include "core/types.hpp"

namespace twinrail::core {

enum class SendMode : std::uint8_t {
  standard,    ///< Completes when the buffer may be reused.
  synchronous, ///< Completes only after a receive has matched.
  buffered,    ///< Copies and completes at once, at any size.
  ready,       ///< The caller knows that the receive is posted. Travels as a standard send.
};

enum class Error : std::uint8_t { none, truncated, peer_failed, cancelled };

/// How a request ended.
struct Status {
  Envelope envelope;
  Error error = Error::none;
  /// The whole message's, even where less of it fitted.
  std::uint64_t length = 0;
  /// How many messages the sender sent to this receiver before, in this context (or with this tag, in a
  /// context ordered by tag).
  std::uint64_t ordinal = 0;
  /// As given when the request was made.
  std::uint64_t cookie = 0;
  /// Eight bytes that the sender gave beside the message.
  std::uint64_t immediate = 0;
};

/// A checked handle to a request.
struct RequestId {
  std::uint32_t index = 0;
  std::uint32_t generation = 0;
  std::uint32_t is_send = 0; ///< Not a bool, because a narrow store would stall the return of the handle.
};

} // namespace twinrail::core
