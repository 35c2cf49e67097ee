#pragma once

#include <array>
#include <bitset>
#include <optional>

#include "core/containers/intrusive_list.hpp"
#include "core/containers/slab.hpp"
#include "core/fingerprint.hpp"
#include "core/rail.hpp"
#include "core/status.hpp"

namespace twinrail::core {

class Peer;
struct Arrival;

struct Request {
  enum class State : std::uint8_t { free, idle, active, complete };

  std::uint32_t index = 0;
  std::uint32_t generation = 1;
  State state = State::free;
  bool is_send = false;
  bool detached = false; ///< Nobody will ask for its status: it is released when it completes.
  Envelope envelope;
  Status status;
  ListHook<Request> completion_hook;

  void add_to(Fingerprint& fingerprint) const;
  RequestId id() const { return {index, generation, is_send ? 1U : 0U}; }
};

struct SendRequest : Request {
  enum class Phase : std::uint8_t { queued, eager, awaiting_match, cleared };

  /// Set up only once a message turns out to need a rendezvous.
  struct Rendezvous {
    std::uint64_t next_offset = 0;
    std::uint64_t accepted = 0;
    std::uint32_t receive_handle = 0;
    std::uint64_t remote_address = 0;
    RailKeys remote_keys{};
    RailKeys local_keys{};
    std::array<std::uint16_t, max_rails> in_pipeline{};
    std::bitset<max_rails> last_was_get;
    /// What was cut off lost fragments. It is sent before the bytes from `next_offset` on.
    struct Range {
      std::uint64_t offset = 0;
      std::uint64_t length = 0;
    };
    std::vector<Range> cut_off;

    std::uint64_t bytes_left() const {
      std::uint64_t bytes = accepted - next_offset;
      for (const Range& range : cut_off) bytes += range.length;
      return bytes;
    }
  };

  SendMode mode = SendMode::standard;
  Phase phase = Phase::queued;
  std::uint32_t open_frames = 0; ///< Frames that may still read the buffer.
  SendBuffer buffer;
  ListHook<SendRequest> hook;
  std::optional<PayloadCopy> copy; ///< The buffer, for a message that the protocol has taken over.
  Rendezvous rendezvous;

  void add_to(Fingerprint& fingerprint) const;
};

struct ReceiveRequest : Request {
  enum class Phase : std::uint8_t { posted, claimed, matched, filling };

  bool is_probe = false;
  Phase phase = Phase::posted;
  /// A fragment came in its frame, perhaps in place of a put that is still on its way.
  bool took_copy = false;
  WideTag ignore = 0; ///< Bits of the tag that need not agree.
  std::uint64_t posting_number = 0;
  Arrival* claimed = nullptr; ///< Only in that phase.
  ReceiveBuffer buffer;
  ListHook<ReceiveRequest> hook;
  Peer* source = nullptr; ///< The peer that it waits on, if that is known.
  std::uint64_t accepted = 0;
  std::uint64_t missing = 0;
  std::unique_ptr<RailKeys> keys; ///< Made for its first rendezvous, and then reused.

  void add_to(Fingerprint& fingerprint) const;
};

/// Owns an endpoint's requests and keeps the completed ones in order until they are collected.
class RequestTable {
public:
  SendRequest& new_send(const Envelope& to, const SendBuffer& buffer, SendMode mode, std::uint64_t cookie,
                        std::uint64_t immediate = 0) {
    SendRequest& request = sends_.acquire();
    open(request, to, cookie);
    request.is_send = true;
    request.buffer = buffer;
    request.mode = mode;
    request.status.immediate = immediate;
    return request;
  }

  ReceiveRequest& new_receive(const Envelope& from, const ReceiveBuffer& buffer, std::uint64_t cookie,
                              WideTag ignore) {
    ReceiveRequest& request = receives_.acquire();
    open(request, from, cookie);
    request.buffer = buffer;
    request.is_probe = false;
    request.ignore = ignore;
    return request;
  }

  /// Completes a send at once, and returns a detached one that carries on with a copy of its bytes.
  SendRequest& take_over(SendRequest& request);

  void complete(Request& request, Error error);

  /// Hands over the status of a complete request, and releases it.
  const Status& collect(Request& request);
  Request* oldest_complete() const { return completed_.front(); }

  /// Releases the request now, or as soon as it completes.
  void detach(Request& request);

  /// Throws std::invalid_argument for a handle that is no longer the caller's.
  Request& get(RequestId id) const;

  const Slab<SendRequest>& sends() const { return sends_; }
  const Slab<ReceiveRequest>& receives() const { return receives_; }
  /// Bytes in the copies made by `take_over`.
  std::uint64_t buffered_bytes() const { return buffered_bytes_; }
  void add_to(Fingerprint& fingerprint) const;

private:
  static void open(Request& request, const Envelope& envelope, std::uint64_t cookie) {
    request.state = Request::State::idle;
    request.detached = false;
    request.envelope = envelope;
    request.status.cookie = cookie;
  }

  void release(Request& request);
  [[gnu::noinline]] void drop_copy(SendRequest& send);

  Slab<SendRequest> sends_;
  Slab<ReceiveRequest> receives_;
  IntrusiveList<Request, &Request::completion_hook> completed_;
  std::uint64_t buffered_bytes_ = 0;
};

} // namespace twinrail::core
