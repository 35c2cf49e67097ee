#include <fmt/core.h>

#include <regex>

#include "scenarios/text/text_file.hpp"
#include "studies/calibrate/calibrate.hpp"

namespace twinrail::studies {
namespace {

using reports::OsuTest;

constexpr std::size_t most_rows = 1000;
/// Each is simulated many times.
constexpr std::int64_t largest_size = std::int64_t{1} << 30U;

/// Takes from a comment which test the rows below it belong to.
void read_heading(const scenarios::Lines& lines, std::optional<OsuTest>& test) {
  static const std::regex title(R"(#\s*(?:OSU\s+MPI(?:-\w+)?|twinrail|OSU)\s+(.*?)\s+Test)");
  static const std::regex shape(R"(pairs:\s*(\d+).*window size:\s*(\d+))");
  static const std::regex blanks("(\\s|\u00a0)+");
  constexpr std::size_t longest = 200;
  const std::string line = std::regex_replace(std::string(lines.line().substr(0, longest)), blanks, " ");

  std::smatch match;
  if (std::regex_search(line, match, shape) && (match[1] != "1" || match[2] != "64"))
    lines.fail("a profile is of one pair with a window of 64; run the test so, or use osu_bw");
  if (!std::regex_search(line, match, title)) return;

  if (match[1] == "Latency") {
    test = OsuTest::latency;
  } else if (match[1] == "Bandwidth" || match[1] == "Multiple Bandwidth / Message Rate") {
    test = OsuTest::bandwidth;
  } else if (match[1] == "Bi-Directional Bandwidth") {
    test = OsuTest::bibandwidth;
  } else {
    lines.fail(fmt::format("the test {} cannot be fitted; use osu_latency, osu_bw and osu_bibw",
                           scenarios::in_quotes(match.str(1))));
  }
}

} // namespace

Measurements parse_osu(std::string_view text, const std::string& origin) {
  Measurements rows;
  std::optional<OsuTest> test;
  scenarios::Lines lines(text, origin);
  while (lines.next()) {
    const auto& words = lines.words();
    if (words.empty() && !lines.line().empty()) read_heading(lines, test);
    // A job's output also has the lines of its script and of MPI.
    if (!test || words.empty() || words[0].front() < '0' || words[0].front() > '9') continue;

    const auto size = static_cast<std::uint64_t>(
        lines.whole(words[0], "a size", *test == OsuTest::latency ? 0 : 1, largest_size));
    rows.push_back(
        {*test, size, lines.real(words.size() > 1 ? words[1] : "", "a latency or bandwidth", 1e-3, 1e8)});
    if (rows.size() > most_rows)
      lines.fail(fmt::format("there are more than {} rows; keep those of doubling sizes", most_rows));
  }
  if (!test)
    lines.fail_at(1, R"(no line names the test; keep the heading, such as "# OSU MPI Latency Test")");
  if (rows.empty()) lines.fail("there are no rows of a size and a value; run the test again");
  return rows;
}

} // namespace twinrail::studies
