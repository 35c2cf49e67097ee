#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "cli/commands.hpp"
#include "core/counters.hpp"
#include "core/states.hpp"
#include "twinrail/errors.hpp"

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

/// Text for a cell of a Markdown table.
std::string cell(std::string text) {
  for (const char* special : {"|", "<", "*"}) boost::replace_all(text, special, std::string("\\") + special);
  return text;
}

std::string table_row(const scenarios::KeyHelp& key) {
  return fmt::format("| `{}` | {} | {} | {} |\n", key.path, cell(key.values),
                     key.default_value.empty() ? "" : "`" + key.default_value + "`", cell(key.help));
}

std::string section(std::string_view title, const auto& table) {
  std::string text = fmt::format("\n## {}\n\n| Name | Meaning |\n|---|---|\n", title);
  for (const auto& row : table)
    text += fmt::format("| `{}` | {} |\n", row.name, cell(std::string(row.meaning)));
  return text;
}

} // namespace

ExitStatus params_command(const std::string& word, bool as_markdown, const CommonOptions& options,
                          const Console& console) {
  bool found = false;
  for (const scenarios::KeyHelp& key : scenarios::scenario_keys(options.load.catalog)) {
    if (!mentions(key.path, word) && !mentions(key.help, word)) continue;
    if (as_markdown && !found) console.out << "| Key | Values | Default | Meaning |\n|---|---|---|---|\n";
    console.out << (as_markdown ? table_row(key) : options.json ? to_json(key) + "\n" : describe(key));
    found = true;
  }
  if (!found) throw InputError(fmt::format("no key mentions \"{}\"; `twinrail params` lists them all", word));
  if (as_markdown && word.empty())
    console.out << section("Counters", core::counter_table) << section("States", core::state_table);
  return ExitStatus::passed;
}

} // namespace twinrail::cli
