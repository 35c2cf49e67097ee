#include "scenarios/policy_choice.hpp"

#include <fmt/core.h>

#include "core/policies/own_policies.hpp"

namespace twinrail::scenarios {
namespace {

std::string title_of(PolicyKind kind, const std::string& name) {
  return fmt::format(R"({} "{}")", policy_kinds[static_cast<std::size_t>(kind)].noun, name);
}

void install_plain_scheduler(core::Policies& into, const std::string& name, const SchedulerFactory& make,
                             bool is_doubled) {
  core::OwnPolicy<Scheduler> own{title_of(PolicyKind::scheduler, name), make(),
                                 is_doubled ? make() : nullptr};
  if (!own.first) throw std::invalid_argument(fmt::format("the factory of the {} returned null", own.name));
  install(into, std::move(own), !is_doubled);
}

void install_own(core::Policies& into, PolicyKind kind, const PolicyChoice& choice, const Catalog& catalog,
                 bool is_doubled) {
  const std::string& name = choice.name_of(kind);
  const PolicyType* type = catalog.own_policy(name);
  if (type == nullptr || type->make.index() != static_cast<std::size_t>(kind))
    throw Catalog::lack_of(policy_kinds[static_cast<std::size_t>(kind)].noun, name);
  const auto given = choice.arguments.find(name);
  const Arguments& arguments = given != choice.arguments.end() ? given->second : type->arguments;

  const auto make_and_install = [&]<class Policy>(const PolicyType::Factory<Policy>& make) {
    core::OwnPolicy<Policy> own{title_of(kind, name), make(arguments),
                                is_doubled ? make(arguments) : nullptr};
    if (!own.first) throw std::invalid_argument("its factory returned null");
    install(into, std::move(own));
  };
  try {
    std::visit(make_and_install, type->make);
  } catch (const std::exception& error) {
    throw InputError(fmt::format("the {} cannot be made: {}", title_of(kind, name), error.what()));
  } catch (...) {
    throw InputError(fmt::format("the {} cannot be made: its factory threw", title_of(kind, name)));
  }
}

} // namespace

const std::string& PolicyChoice::name_of(PolicyKind kind) const {
  return *std::array{&scheduler, &retransmit_timer, &ack_policy,
                     &congestion_control}[static_cast<std::size_t>(kind)];
}

bool PolicyChoice::is_own(PolicyKind kind) const {
  static const std::array built_in{Catalog::built_in_policies(PolicyKind::scheduler),
                                   Catalog::built_in_policies(PolicyKind::retransmit_timer),
                                   Catalog::built_in_policies(PolicyKind::ack_policy),
                                   Catalog::built_in_policies(PolicyKind::congestion_control)};
  return std::ranges::count(built_in[static_cast<std::size_t>(kind)], name_of(kind)) == 0;
}

core::Policies PolicyChoice::make_policies(const Catalog& catalog, Doubling doubling) const {
  static const auto schedulers = core::built_in_schedulers();
  core::Policies made;
  if (!is_own(PolicyKind::scheduler)) made.scheduler = schedulers.at(scheduler)();
  if (!is_own(PolicyKind::congestion_control))
    made.congestion_control = core::make_congestion_control(congestion_control);
  for (const PolicyKindInfo& each : policy_kinds) {
    if (!is_own(each.kind)) continue;
    if (each.kind == PolicyKind::scheduler && catalog.own_policy(scheduler) == nullptr) {
      install_plain_scheduler(made, scheduler, catalog.plain_scheduler(scheduler), doubling == Doubling::all);
    } else {
      install_own(made, each.kind, *this, catalog, doubling != Doubling::none);
    }
  }
  return made;
}

bool PolicyChoice::heeds_marks(const Catalog& catalog) const {
  const PolicyChoice only_control{.congestion_control = congestion_control, .arguments = arguments};
  return only_control.make_policies(catalog).congestion_control->heeds_marks();
}

} // namespace twinrail::scenarios
