#include "scenarios/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/policies/policies.hpp"
#include "scenarios/plugin.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

void require_registrable(std::string_view noun, const std::string& name, bool is_callable,
                         const Catalog::Names& built_in) {
  const auto refuse = [&](std::string_view why) {
    throw std::invalid_argument(fmt::format(R"(the {} "{}" cannot be registered: {})", noun, name, why));
  };
  const auto is_allowed = [](unsigned char letter) {
    return letter < 128 && (std::isalnum(letter) != 0 || letter == '_' || letter == '-');
  };
  if (name.empty() || name.size() > RailKind::longest || !std::ranges::all_of(name, is_allowed))
    refuse(fmt::format("a name has 1 to {} letters, digits, _ and -", RailKind::longest));
  if (std::ranges::count(built_in, name) > 0) refuse("that name is built in");
  if (!is_callable) refuse("its function is empty");
}

Catalog::Names names_in(const auto& entries, Catalog::Names names = {}) {
  for (const auto& entry : entries) names.emplace_back(entry.first);
  return names;
}

const auto& entry_named(const auto& entries, const std::string& name, std::string_view noun) {
  const auto found = entries.find(name);
  if (found != entries.end()) return found->second;
  throw Catalog::lack_of(noun, name);
}

void merge_into(auto& entries, auto& more, std::string_view noun) {
  entries.merge(more);
  if (!more.empty())
    throw std::invalid_argument(
        fmt::format(R"(the {} "{}" cannot be registered: that name is taken)", noun, more.begin()->first));
}

} // namespace

Catalog::Catalog() {
  static const auto empty = std::make_shared<Registry>();
  registry_ = empty;
}

Catalog::Catalog(Registry registry) : Catalog() {
  for (const auto& [name, application] : registry.applications)
    require_registrable("application", name, application.function != nullptr, {});
  for (const auto& [name, factory] : registry.schedulers)
    require_registrable("scheduler", name, factory != nullptr, policies(PolicyKind::scheduler));
  for (const auto& [name, policy] : registry.policies) {
    const bool is_callable = std::visit([](const auto& make) { return make != nullptr; }, policy.make);
    // `protocol.arguments` has one name for all kinds.
    for (const PolicyKindInfo& each : policy_kinds)
      require_registrable("policy", name, is_callable, built_in_policies(each.kind));
    if (registry.schedulers.contains(name))
      throw std::invalid_argument(
          fmt::format(R"(the policy "{}" cannot be registered: a scheduler has that name)", name));
  }
  // A program's own rail called "udp" takes the built-in one's place.
  Names reserved = backends();
  std::erase(reserved, "udp");
  for (const auto& [name, rail] : registry.rails)
    require_registrable("rail", name, rail.open != nullptr, reserved);
  registry_ = std::make_shared<Registry>(std::move(registry));
}

Catalog Catalog::with_plugin(const std::filesystem::path& library) const {
  std::error_code absent;
  const std::filesystem::path path = canonical(library, absent);
  if (std::ranges::count(plugins_, path) > 0) return *this;
  Registry added = load_plugin(library);
  Registry all = *registry_;
  try {
    merge_into(all.applications, added.applications, "application");
    merge_into(all.schedulers, added.schedulers, "scheduler");
    merge_into(all.rails, added.rails, "rail");
    merge_into(all.policies, added.policies, "policy");
    Catalog larger(std::move(all));
    larger.plugins_ = plugins_;
    larger.plugins_.push_back(path);
    return larger;
  } catch (const std::invalid_argument& error) {
    throw InputError(fmt::format("--plugin {}: {}", library.string(), error.what()));
  }
}

InputError Catalog::lack_of(std::string_view noun, const std::string& name) {
  return InputError{fmt::format(
      R"(this program has no {} "{}"; use the one that registers it, or give its --plugin)", noun, name)};
}

Catalog::Names Catalog::applications() const { return names_in(registry_->applications); }

Catalog::Names Catalog::built_in_policies(PolicyKind kind) {
  static const auto schedulers = core::built_in_schedulers();
  if (kind == PolicyKind::scheduler) return names_in(schedulers);
  if (kind == PolicyKind::congestion_control)
    return {core::built_in_controls.begin(), core::built_in_controls.end()};
  return {"default"};
}

Catalog::Names Catalog::policies(PolicyKind kind) const {
  Names names = built_in_policies(kind);
  if (kind == PolicyKind::scheduler) names = names_in(registry_->schedulers, names);
  for (const auto& [name, policy] : registry_->policies) {
    if (policy.make.index() == static_cast<std::size_t>(kind)) names.emplace_back(name);
  }
  return names;
}

const PolicyType* Catalog::own_policy(const std::string& name) const {
  const auto found = registry_->policies.find(name);
  return found != registry_->policies.end() ? &found->second : nullptr;
}

Catalog::Names Catalog::rail_kinds() const {
  Names built_in{"shm", "verbs", "sctp", "ofi"};
  if (!registry_->rails.contains("udp")) built_in.emplace_back("udp");
  return names_in(registry_->rails, built_in);
}

RailKind Catalog::resolve(RailKind kind) const {
  kind.is_replaced = name_of(kind) == name_of(RailKind::udp) && registry_->rails.contains("udp");
  return kind;
}

Catalog::Names Catalog::backends() const {
  Names names = rail_kinds();
  names.insert(names.end(), {"sim", "real"});
  return names;
}

const Application& Catalog::application(const std::string& name) const {
  return entry_named(registry_->applications, name, "application");
}

const SchedulerFactory& Catalog::plain_scheduler(const std::string& name) const {
  return entry_named(registry_->schedulers, name, "scheduler");
}

const RailType& Catalog::own_rail(RailKind kind) const {
  return entry_named(registry_->rails, name_of(kind), "kind of rail");
}

Backend Catalog::backend(std::string_view name) const {
  if (std::ranges::count(backends(), name) > 0) return Backend(name);
  throw InputError(
      fmt::format(R"("{}" is not a backend; use one of: {})", name, fmt::join(backends(), ", ")));
}

} // namespace twinrail::scenarios
