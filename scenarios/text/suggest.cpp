#include "scenarios/text/suggest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace twinrail::scenarios {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const bool same = std::tolower(static_cast<unsigned char>(letter)) == b[j - 1];
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

} // namespace

std::string suggest(std::string_view typed, std::span<const std::string_view> known) {
  typed = typed.substr(0, 100);
  const auto nearest =
      std::min_element(known.begin(), known.end(), [&](std::string_view a, std::string_view b) {
        return edit_distance(typed, a) < edit_distance(typed, b);
      });
  if (edit_distance(typed, *nearest) <= std::max<std::size_t>(2, typed.size() / 3))
    return fmt::format("did you mean \"{}\"?", *nearest);
  const auto longer = std::find_if(known.begin(), known.end(), [&](std::string_view word) {
    return typed.size() > 3 && word.find(typed) != std::string_view::npos;
  });
  if (longer != known.end()) return fmt::format("did you mean \"{}\"?", *longer);
  return fmt::format("use one of: {}", fmt::join(known, ", "));
}

} // namespace twinrail::scenarios
