#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "backends/rail/rail_kind.hpp"
#include "twinrail/errors.hpp"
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

/// In the order of `PolicyType::make`.
enum class PolicyKind : std::uint8_t { scheduler, retransmit_timer, ack_policy, congestion_control };

struct PolicyKindInfo {
  PolicyKind kind;
  std::string_view key; ///< In "protocol".
  std::string_view noun;
};

inline constexpr auto policy_kinds = std::to_array<PolicyKindInfo>({
    {PolicyKind::scheduler, "scheduler", "scheduler"},
    {PolicyKind::retransmit_timer, "retransmit_timer", "retransmission timer"},
    {PolicyKind::ack_policy, "ack_policy", "ack policy"},
    {PolicyKind::congestion_control, "congestion_control", "congestion control"},
});

/// All that a scenario can call by name: what is built in, and what a user's program or a plug-in has
/// registered. It is cheap to copy.
class Catalog {
public:
  /// They live as long as the catalog or a copy of it.
  using Names = std::vector<std::string_view>;

  Catalog();
  /// Throws std::invalid_argument for a name that is malformed or built in, or has nothing behind it.
  explicit Catalog(Registry registry);

  /// With what the library registers too. Throws InputError.
  Catalog with_plugin(const std::filesystem::path& library) const;
  /// As absolute paths.
  const std::vector<std::filesystem::path>& plugins() const { return plugins_; }

  Names applications() const;
  /// The built-in ones come first.
  Names policies(PolicyKind kind) const;
  static Names built_in_policies(PolicyKind kind);
  /// Null unless `Registry::policies` has that name.
  const PolicyType* own_policy(const std::string& name) const;
  Names rail_kinds() const;
  Names backends() const;

  /// The same kind, marked if the program has registered a rail of that name.
  RailKind resolve(RailKind kind) const;

  // These throw InputError for an unknown name.
  const Application& application(const std::string& name) const;
  const SchedulerFactory& plain_scheduler(const std::string& name) const;
  const RailType& own_rail(RailKind kind) const;
  Backend backend(std::string_view name) const;

  /// What those throw.
  static InputError lack_of(std::string_view noun, const std::string& name);

private:
  std::shared_ptr<const Registry> registry_;
  std::vector<std::filesystem::path> plugins_;
};

} // namespace twinrail::scenarios
