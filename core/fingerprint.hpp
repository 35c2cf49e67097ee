#pragma once

#include "core/payload.hpp"
#include "core/types.hpp"

namespace twinrail::core {

/// A hash of all that decides what an endpoint will do. A search takes two endpoints with one fingerprint to
/// be in the same state. Each part adds its own members, and leaves out those that are only reported.
///
/// A Time is taken for a moment, and counts by its distance from now. Add a duration by its `count`.
class Fingerprint {
public:
  struct Value {
    std::uint64_t high = 0;
    std::uint64_t low = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): a false alarm, on the compiler's own comparison with 0.
    auto operator<=>(const Value&) const = default;
    friend std::uint64_t hash_of(const Value& value) { return value.low; }
  };

  explicit Fingerprint(Time now = {}) : now_(now) {}

  template <class... Members> void add(const Members&... members) { (add_one(members), ...); }
  /// For a moment that no longer matters once it has passed.
  void add_if_ahead(Time moment) { add(std::max(moment, now_)); }
  /// For one item of a container whose order means nothing. `label` tells the containers apart.
  template <class... Members> void add_unordered(std::string_view label, const Members&... members) {
    Fingerprint item(now_);
    item.add(bytes_in(label), members...);
    unordered_ = {unordered_.high + mix(item.value().high), unordered_.low + mix(item.value().low)};
  }

  Value value() const { return {ordered_.high ^ unordered_.high, ordered_.low ^ unordered_.low}; }

private:
  void add_word(std::uint64_t word) {
    ordered_ = {mix(ordered_.high + word + 0x9e3779b97f4a7c15U), mix(ordered_.low ^ word) + ordered_.high};
  }

  template <class T> void add_one(const T& member) {
    if constexpr (requires { member.add_to(*this); }) {
      member.add_to(*this);
    } else if constexpr (std::is_invocable_v<T, Fingerprint&>) {
      member(*this);
    } else if constexpr (std::is_same_v<T, Time>) {
      add(member == never ? never.count() : (member - now_).count());
    } else if constexpr (std::is_floating_point_v<T>) {
      add_word(std::bit_cast<std::uint64_t>(static_cast<double>(member)));
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      add_word(static_cast<std::uint64_t>(member));
    } else if constexpr (std::is_same_v<T, Envelope>) {
      add(member.peer, member.context, member.tag);
    } else if constexpr (std::is_same_v<T, Value>) {
      add(member.high, member.low);
    } else if constexpr (std::is_same_v<T, Bytes>) {
      add(member.size, checksum(member));
    } else if constexpr (requires { *member; }) {
      static_assert(!std::is_pointer_v<T>, "an address differs from run to run");
      member ? add(true, *member) : add(false);
    } else {
      add_word(std::size(member));
      for (const auto& item : member) add_one(item);
    }
  }

  Time now_;
  Value ordered_;
  Value unordered_;
};

} // namespace twinrail::core
