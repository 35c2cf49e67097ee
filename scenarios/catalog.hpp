#pragma once

#include <optional>
#include <vector>

#include "backends/rail/rail_kind.hpp"
#include "twinrail/registry.hpp"

namespace twinrail::scenarios {

using backends::RailKind;

/// `sim`, `real`, or a kind, which makes every rail that kind.
struct Backend : backends::ShortName {
  using ShortName::ShortName;
  static const Backend shm, verbs, sctp, ofi, udp, sim, real;

  std::optional<RailKind> kind() const {
    return *this != sim && *this != real ? std::optional(RailKind(name_of(*this))) : std::nullopt;
  }
};

inline constexpr Backend Backend::shm{"shm"};
inline constexpr Backend Backend::verbs{"verbs"};
inline constexpr Backend Backend::sctp{"sctp"};
inline constexpr Backend Backend::ofi{"ofi"};
inline constexpr Backend Backend::udp{"udp"};
inline constexpr Backend Backend::sim{"sim"};
inline constexpr Backend Backend::real{"real"};

/// All that a scenario can call by name: what is built in, and what a user's program has registered. It is
/// cheap to copy.
class Catalog {
public:
  /// They live as long as the catalog or a copy of it.
  using Names = std::vector<std::string_view>;

  Catalog();
  /// Throws std::invalid_argument for a name that is malformed or built in, or has nothing behind it.
  explicit Catalog(Registry registry);

  Names applications() const;
  Names schedulers() const;
  Names rail_kinds() const;
  Names backends() const;

  /// The same kind, marked if the program has registered a rail of that name.
  RailKind resolve(RailKind kind) const;

  // These throw InputError for an unknown name.
  const Application& application(const std::string& name) const;
  std::unique_ptr<Scheduler> make_scheduler(const std::string& name) const;
  const RailType& own_rail(RailKind kind) const;
  Backend backend(std::string_view name) const;

private:
  std::shared_ptr<const Registry> registry_;
};

} // namespace twinrail::scenarios
