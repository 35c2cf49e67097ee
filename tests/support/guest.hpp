#pragma once

#include "support.hpp"

namespace twinrail::test {

/// A change to the guest's network, which is undone afterwards.
class Change {
public:
  Change(const std::string& command, std::string undo) : undo_(std::move(undo)) { configure(command); }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() { run_shell(undo_); }

  static void configure(const std::string& command) {
    REQUIRE_MESSAGE(std::getenv("TWINRAIL_LAB") != nullptr,
                    "this test changes the network; run it by ./dev lab");
    const Finished finished = run_shell("set -e; " + command);
    REQUIRE_MESSAGE(finished.status == 0, command, ": ", finished.err);
  }

private:
  std::string undo_;
};

/// Runs a scenario, and each of `commands` once that many messages have been delivered.
inline Result run_disturbed(std::string_view text, const Settings& settings, Backend backend,
                            std::map<std::uint64_t, std::string> commands) {
  const auto disturb = [&](std::uint64_t delivered) {
    if (!commands.empty() && delivered >= commands.begin()->first)
      Change::configure(commands.extract(commands.begin()).mapped());
  };
  Result result = run_scenario(scenarios::parse_scenario(text, {backend, settings}), disturb).result;
  CHECK(commands.empty());
  return result;
}

} // namespace twinrail::test
