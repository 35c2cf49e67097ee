#include "scenarios/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/policies/scheduler.hpp"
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
  throw InputError(fmt::format(R"(this program has no {} "{}"; use the one that registers it)", noun, name));
}

} // namespace

Catalog::Catalog() {
  static const auto built_in =
      std::make_shared<Registry>(Registry{.schedulers = core::built_in_schedulers()});
  registry_ = built_in;
}

Catalog::Catalog(Registry registry) : Catalog() {
  for (const auto& [name, application] : registry.applications)
    require_registrable("application", name, application.function != nullptr, {});
  for (const auto& [name, factory] : registry.schedulers)
    require_registrable("scheduler", name, factory != nullptr, schedulers());
  // Programs were free to call a rail "udp" before one was built in, so theirs takes its place.
  Names reserved = backends();
  std::erase(reserved, "udp");
  for (const auto& [name, rail] : registry.rails)
    require_registrable("rail", name, rail.open != nullptr, reserved);
  registry.schedulers.merge(core::built_in_schedulers());
  registry_ = std::make_shared<Registry>(std::move(registry));
}

Catalog::Names Catalog::applications() const { return names_in(registry_->applications); }

Catalog::Names Catalog::schedulers() const { return names_in(registry_->schedulers); }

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

std::unique_ptr<Scheduler> Catalog::make_scheduler(const std::string& name) const {
  if (auto scheduler = entry_named(registry_->schedulers, name, "scheduler")()) return scheduler;
  throw std::invalid_argument(fmt::format(R"(the factory of the scheduler "{}" returned null)", name));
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
