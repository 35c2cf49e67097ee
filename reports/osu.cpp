#include "reports/osu.hpp"

#include <fmt/core.h>

namespace twinrail::reports {

std::string osu_heading(OsuTest test, const Result& result) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> titles{{
      {"Latency", "Latency (us)"},
      {"Bandwidth", "Bandwidth (MB/s)"},
      {"Bi-Directional Bandwidth", "Bandwidth (MB/s)"},
      {"Collective Latency", "Avg Latency(us)"},
  }};
  const auto& [title, column] = titles[static_cast<std::size_t>(test)];
  return fmt::format("# twinrail {} Test on {}\n{:<10}{:>20}\n", title, result.backend, "# Size", column);
}

double osu_value(OsuTest test, const Result& result, std::uint64_t count) {
  const double microseconds = static_cast<double>(result.elapsed_ns) / 1e3;
  if (test == OsuTest::bandwidth || test == OsuTest::bibandwidth)
    return static_cast<double>(result.goodput_bps) / 8e6;
  return microseconds / static_cast<double>(std::max<std::uint64_t>(count, 1)) /
         (test == OsuTest::latency ? 2 : 1);
}

// OSU prints two decimals, which would leave shared memory's latencies two digits.
std::string osu_row(std::uint64_t size, double value) {
  return fmt::format("{:<10}{:>20.{}f}\n", size, value, value < 1 ? 3 : 2);
}

} // namespace twinrail::reports
