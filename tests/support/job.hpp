#pragma once

#include <fmt/format.h>

#include "shell.hpp"
#include "twinrail/twinrail.hpp"

namespace twinrail::test {

using namespace std::chrono_literals;
using Settings = std::vector<std::string>;
using Answers = std::vector<Value>;

constexpr const char* app_scenario = R"({"workload": {"application": "app"}})";
constexpr std::array<const char*, 2> sim_and_shm{"sim", "shm"};

inline Result run_function(const std::function<Value(Process&)>& function, const std::string& backend = "sim",
                           const Settings& settings = {}) {
  return run({.json = app_scenario, .settings = settings, .backend = backend},
             {.applications = {{"app", {function}}}});
}

inline std::string diagnosis_of(const Result& result) {
  return fmt::to_string(fmt::join(result.diagnosis, "\n"));
}

/// Fails the test unless the run passed.
inline Answers answers_of(const Result& result) {
  REQUIRE_MESSAGE(result.passed, diagnosis_of(result));
  return result.answers;
}

/// For a rank's function, which runs in another process, where CHECK would go unheard.
inline void ensure(bool holds, int line = __builtin_LINE()) {
  if (!holds) throw std::logic_error(fmt::format("what line {} ensures does not hold", line));
}

} // namespace twinrail::test

template <> struct doctest::StringMaker<twinrail::test::Answers> {
  static String convert(const twinrail::test::Answers& answers) {
    std::string text;
    const auto add = [&]<class Held>(const Held& held) {
      if constexpr (!std::is_same_v<Held, std::monostate>) text += fmt::to_string(held);
      text += "; ";
    };
    for (const twinrail::Value& answer : answers) std::visit(add, answer.variant());
    return text.c_str();
  }
};
