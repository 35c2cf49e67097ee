#pragma once

#include <functional>
#include <iterator>
#include <optional>
#include <span>
#include <type_traits>

#include "twinrail/types.hpp"

namespace twinrail {

/// The bytes of a plain value, or of a contiguous range of them, such as a vector, a span or a string.
template <class Byte> class Buffer {
public:
  Buffer() = default;
  template <class T>
  requires(!std::is_same_v<std::remove_cvref_t<T>, Buffer>)
      Buffer(T&& data) { // NOLINT(bugprone-forwarding-reference-overload): the constraint sees to that.
    static_assert(std::is_const_v<Byte> || std::is_lvalue_reference_v<T> ||
                      std::ranges::enable_borrowed_range<std::remove_cvref_t<T>>,
                  "cannot receive into a temporary");
    if constexpr (requires { std::data(data) + std::size(data); }) {
      bytes_ = bytes_of(std::data(data), std::size(data));
    } else {
      bytes_ = bytes_of(&data, 1);
    }
  }

  std::span<Byte> bytes() const { return bytes_; }

private:
  template <class T> static std::span<Byte> bytes_of(T* first, std::size_t count) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>, "a message holds plain values");
    return {reinterpret_cast<Byte*>(first), count * sizeof(T)};
  }

  std::span<Byte> bytes_;
};

/// How an operation ended.
struct Status {
  enum class Error : std::uint8_t {
    none,
    truncated,   ///< The buffer holds only the start of the message.
    peer_failed, ///< It has died, left, or cannot be reached on any rail.
    cancelled,
  };

  Rank peer = 0;
  Tag tag = 0;
  std::size_t size = 0; ///< Of the whole message, in bytes.
  Error error = Error::none;

  bool ok() const { return error == Error::none; }
};

/// Sends and receives by MPI's rules: a receive takes the first message that fits it, and one sender's
/// messages do not overtake each other. Messages move only during calls.
///
/// What can go wrong in a network is a Status. Misuse, such as a rank out of range, throws
/// std::invalid_argument. It belongs to one thread.
class Communicator {
public:
  class Driver;

  /// Names an operation from its start until it has been waited for.
  class Request {
    friend Driver;
    const Driver* driver_ = nullptr;
    std::uint32_t index_ = 0;
    std::uint32_t generation_ = 0;
  };

  Rank rank() const;
  Rank ranks() const;

  /// Returns when the buffer may be reused, which for a large message is after a receive has matched.
  Status send(Rank to, Tag tag, Buffer<const std::byte> message, Context context = 0);
  Status receive(Rank from, Tag tag, Buffer<std::byte> room, Context context = 0);
  /// Waits until `receive` would find a message, and leaves it there.
  Status probe(Rank from, Tag tag, Context context = 0);
  /// As `probe`, but it polls just once.
  std::optional<Status> try_probe(Rank from, Tag tag, Context context = 0);
  /// Returns only after a receive has matched, at any size.
  Status send_synchronously(Rank to, Tag tag, Buffer<const std::byte> message, Context context = 0);

  // These two work on a copy, so that a rank that throws leaves none of its memory with the protocol.

  /// The buffer may be reused at once.
  Request start_send(Rank to, Tag tag, Buffer<const std::byte> message, Context context = 0);
  /// It is `wait` that fills the buffer.
  [[nodiscard]] Request start_receive(Rank from, Tag tag, Buffer<std::byte> room, Context context = 0);

  // These two make no copy. The buffer is the protocol's until the request has been waited for, and must live
  // that long even if an exception is thrown and caught meanwhile.

  [[nodiscard]] Request start_send_in_place(Rank to, Tag tag, Buffer<const std::byte> message,
                                            Context context = 0);
  [[nodiscard]] Request start_receive_in_place(Rank from, Tag tag, Buffer<std::byte> room,
                                               Context context = 0);

  Status wait(Request request);
  /// As `wait`. If the time runs out, it returns nothing and the request goes on.
  std::optional<Status> wait_for(Request request, Seconds timeout);
  /// As `wait_for`, but it polls just once.
  std::optional<Status> test(Request request);
  /// Ends a receive that no message has matched, and says whether it did. It must still be waited for.
  bool cancel(Request request);
  /// The position of one for which `wait` will return at once. Those waited for already are passed over.
  std::size_t wait_any(std::span<const Request> requests);

  // Every rank must make the same collective calls in a context, in the same order. No receive of yours can
  // match their messages. They return the first error that this rank met, or else a status that is ok.

  Status barrier(Context context = 0);
  Status broadcast(Rank root, Buffer<std::byte> values, Context context = 0);
  /// Combines the ranks' values element by element, in the order of the ranks. All get the same bits.
  template <class Values, class Combine = std::plus<>>
  Status allreduce(Values&& values, Combine combine = {}, Context context = 0) {
    const Buffer<std::byte> own(std::forward<Values>(values));
    using Element = std::remove_reference_t<decltype(first_of(values))>;
    const auto fold = [&](const std::byte* left, const std::byte* right, std::byte* into) {
      for (std::size_t i = 0; i < own.bytes().size() / sizeof(Element); ++i)
        reinterpret_cast<Element*>(into)[i] = static_cast<Element>(
            combine(reinterpret_cast<const Element*>(left)[i], reinterpret_cast<const Element*>(right)[i]));
    };
    return allreduce_bytes(own.bytes(), fold, context);
  }

protected:
  explicit Communicator(Driver* driver) : driver_(driver) {}
  Communicator(const Communicator&) = default;
  Communicator& operator=(const Communicator&) = default;
  ~Communicator() = default;

private:
  using Fold = std::function<void(const std::byte* left, const std::byte* right, std::byte* into)>;

  template <class Values> static auto& first_of(Values& values) {
    if constexpr (requires { std::data(values) + std::size(values); }) {
      return *std::data(values);
    } else {
      return values;
    }
  }

  Driver& driver() const;
  Status allreduce_bytes(std::span<std::byte> values, const Fold& fold, Context context);

  friend class Connection;
  Driver* driver_;
};

using Request = Communicator::Request;

} // namespace twinrail
