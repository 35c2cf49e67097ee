#include "scenarios/format/device_choice.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include "scenarios/format/tables.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

using backends::DeviceWish;

constexpr std::size_t most_addresses = 8;

void check_choice(const Node& node, bool is_outermost);

void check_cases(const Node& cases) {
  if (!cases.json().is_object() || cases.json().empty())
    cases.fail(R"(expected a device for each pattern, as in {"a*": "mlx5_0:1", "*": "mlx5_2:1"})");
  for (const auto& item : cases.json().items()) check_choice(cases[item.key()], false);
}

void check_choice(const Node& node, bool is_outermost) {
  const Json& json = node.json();
  if (json.is_string() && !json.get_ref<const std::string&>().empty()) {
    if (json == "all" && !is_outermost)
      node.fail(R"("all" must be the rail's whole "device"; name a device here)");
  } else if (json.is_array() && !json.empty() && json.size() <= most_addresses) {
    for (std::size_t i = 0; i < json.size(); ++i) check_choice(node[i], false);
  } else if (!json.is_object() || json.size() != 1) {
    node.fail(fmt::format(
        R"(expected a name like "mlx5_0:1", an object with one of "subnet", "hosts" and "ranks", or a list of up to {})",
        most_addresses));
  } else if (const std::string& key = json.begin().key(); key == "subnet") {
    if (!json[key].is_string() || !backends::Subnet::parse(json[key]))
      node[key].fail(fmt::format(R"({} is no subnet; write it like "10.1.0.0/16")", node[key].quoted()));
  } else if (key == "hosts" || key == "ranks") {
    check_cases(node[key]);
  } else {
    node[key].fail("unknown key; " +
                   suggest(key, std::array<std::string_view, 3>{"subnet", "hosts", "ranks"}));
  }
}

/// JSON objects have no order, so of the patterns that fit, the one with the most plain characters wins.
const Json& best_case(const Json& cases, const std::string& subject, std::string_view noun) {
  const Json* best = nullptr;
  std::ptrdiff_t best_score = -1;
  for (const auto& item : cases.items()) {
    const std::string& pattern = item.key();
    const auto fits = [&](const std::string& text) {
      return fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
    };
    const auto score = pattern == subject ? PTRDIFF_MAX
                                          : std::ssize(pattern) - std::ranges::count(pattern, '*') -
                                                std::ranges::count(pattern, '?');
    // A host may know itself with its domain.
    if ((fits(subject) || fits(subject.substr(0, subject.find('.')))) && score > best_score) {
      best = &item.value();
      best_score = score;
    }
  }
  if (best != nullptr) return *best;
  throw Unavailable(fmt::format(R"(its "device" has no pattern for {} {}; add one, or "*")", noun, subject));
}

void add_wishes(const Json& choice, const std::string& host, core::Rank rank,
                std::vector<DeviceWish>& wishes) {
  if (choice.is_string()) {
    wishes.push_back({.name = choice});
  } else if (choice.is_array()) {
    for (const Json& each : choice) add_wishes(each, host, rank, wishes);
  } else if (choice.contains("subnet")) {
    wishes.push_back({.subnet = choice["subnet"]});
  } else if (choice.contains("hosts")) {
    add_wishes(best_case(choice["hosts"], host, "host"), host, rank, wishes);
  } else {
    add_wishes(best_case(choice["ranks"], std::to_string(rank), "rank"), host, rank, wishes);
  }
}

} // namespace

Codec<std::string> device_codec() {
  return {[](const Node& node, std::string& choice) {
            check_choice(node, true);
            choice = node.json().dump();
          },
          [](const std::string& choice) { return choice.empty() ? Json() : Json::parse(choice); },
          {{"type", {"string", "object", "array"}}, {"x-values", "a name, all, an object or a list"}}};
}

bool wants_all_devices(const std::string& choice) { return choice == R"("all")"; }

std::vector<DeviceWish> devices_wanted(const std::string& choice, const std::string& host, core::Rank rank) {
  if (choice.empty() || wants_all_devices(choice)) return {DeviceWish()};
  std::vector<DeviceWish> wishes;
  add_wishes(Json::parse(choice), host, rank, wishes);
  return wishes;
}

} // namespace twinrail::scenarios
