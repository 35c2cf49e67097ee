#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "cli/commands.hpp"
#include "scenarios/input_error.hpp"

namespace twinrail::cli {
namespace {

bool mentions(std::string_view text, std::string_view word) {
  const auto same = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
  return word.empty() || std::search(text.begin(), text.end(), word.begin(), word.end(), same) != text.end();
}

std::string describe(const scenarios::KeyHelp& key) {
  return fmt::format("{}{}{}\n    {}\n", key.path, key.default_value.empty() ? "" : " = " + key.default_value,
                     key.values.empty() ? "" : fmt::format("  ({})", key.values), key.help);
}

} // namespace

ExitStatus params_command(const std::string& word, bool json, const Console& console) {
  bool found = false;
  for (const scenarios::KeyHelp& key : scenarios::scenario_keys()) {
    if (!mentions(key.path, word) && !mentions(key.help, word)) continue;
    console.out << (json ? to_json(key) + "\n" : describe(key));
    found = true;
  }
  if (!found)
    throw scenarios::InputError(
        fmt::format("no key mentions \"{}\"; `twinrail params` lists them all", word));
  return ExitStatus::passed;
}

} // namespace twinrail::cli
