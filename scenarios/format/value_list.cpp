#include "scenarios/format/value_list.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <regex>

#include "scenarios/text/quantity.hpp"

namespace twinrail::scenarios {
namespace {

struct Dimension {
  double (*parse)(std::string_view);
  std::string (*spell)(double);
};

constexpr auto dimensions = std::to_array<Dimension>({
    {parse_number, [](double number) { return fmt::format("{:.15g}", number); }},
    {parse_bytes,
     [](double bytes) { return spell_size(static_cast<std::uint64_t>(std::min(bytes, 0x1p63))); }},
    {parse_seconds, [](double seconds) { return spell_time(core::from_seconds(seconds)); }},
    {parse_bytes_per_second, spell_rate},
});

std::vector<std::string> split_at_commas(std::string_view list) {
  std::vector<std::string> items(1);
  int depth = 0;
  bool is_quoted = false;
  for (const char letter : list) {
    if (letter == '"') is_quoted = !is_quoted;
    if (!is_quoted) depth += letter == '[' || letter == '{' ? 1 : letter == ']' || letter == '}' ? -1 : 0;
    if (letter == ',' && depth == 0 && !is_quoted) {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  return items;
}

void append_range(const Dimension& dimension, const std::smatch& range, std::vector<std::string>& values) {
  const double first = dimension.parse(range.str(1));
  const double last = dimension.parse(range.str(2));
  const bool doubles = !range[3].matched;
  const double step = doubles ? 1 : dimension.parse(range.str(3));
  // A doubling range can start at zero only for whole units, where the next value is clearly one.
  const bool can_leave_zero =
      !doubles || dimension.parse == parse_bytes || (last >= 1 && dimension.parse == parse_number);
  if ((first < 0 && (doubles || dimension.parse != parse_number)) || last < first || step <= 0 ||
      (first == 0 && !can_leave_zero)) {
    throw std::range_error(
        fmt::format("\"{}\" does not rise; write FIRST..LAST to double, or FIRST..LAST:STEP", range.str()));
  }

  constexpr double rounding = 1e-12;
  for (double value = first, steps = 1; value <= last + std::abs(last) * rounding; ++steps) {
    if (values.size() == most_listed_values)
      throw std::range_error(fmt::format("has more than {} values; take larger steps", most_listed_values));
    values.push_back(dimension.spell(value));
    value = !doubles ? first + steps * step : value == 0 ? 1 : 2 * value;
  }
}

void append_range(const std::smatch& range, std::vector<std::string>& values) {
  for (const Dimension& dimension : dimensions) {
    try {
      return append_range(dimension, range, values);
    } catch (const std::range_error& error) {
      throw std::invalid_argument(error.what());
    } catch (const std::invalid_argument&) {
      continue;
    }
  }
  throw std::invalid_argument(fmt::format(
      "\"{}\" is no range of numbers, sizes, times or rates; write it like 8B..4MiB or 1us..5us:500ns",
      range.str()));
}

} // namespace

std::vector<std::string> expand_values(std::string_view list) {
  constexpr std::size_t longest_range = 200;
  static const std::regex range_form(R"((-?[0-9].*?)\.\.([^:]*)(?::(.*))?)");
  std::vector<std::string> values;
  for (const std::string& typed : split_at_commas(list)) {
    const std::string item(trim(typed));
    if (item.empty())
      throw std::invalid_argument("has an empty value; remove the comma, or write null for the default");
    if (std::smatch range; item.size() <= longest_range && std::regex_match(item, range, range_form)) {
      append_range(range, values);
    } else {
      values.push_back(item);
    }
  }
  return values;
}

} // namespace twinrail::scenarios
