#pragma once

#include <array>
#include <string>

namespace twinrail::backends {

/// A name that can be a constant, for a set that has built-in members and that users add to.
class ShortName {
public:
  static constexpr std::size_t longest = 31;

  constexpr explicit ShortName(std::string_view name) { name.copy(letters_.data(), longest); }
  bool operator==(const ShortName&) const = default;
  friend std::string name_of(const ShortName& name) { return name.letters_.data(); }

private:
  std::array<char, longest + 1> letters_{};
};

struct RailKind : ShortName {
  using ShortName::ShortName;
  static const RailKind shm, verbs, sctp, ofi, udp;

  /// A user's program has registered a rail under this built-in name, and gets its own.
  bool is_replaced = false;

  bool operator==(const RailKind&) const = default;
  /// Whether it is one that a user's program has registered.
  bool is_own() const {
    return *this != shm && *this != verbs && *this != sctp && *this != ofi && *this != udp;
  }
};

inline constexpr RailKind RailKind::shm{"shm"};
inline constexpr RailKind RailKind::verbs{"verbs"};
inline constexpr RailKind RailKind::sctp{"sctp"};
inline constexpr RailKind RailKind::ofi{"ofi"};
inline constexpr RailKind RailKind::udp{"udp"};

} // namespace twinrail::backends
