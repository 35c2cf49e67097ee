#include "reports/units.hpp"

#include <fmt/format.h>

#include <initializer_list>

namespace twinrail::reports {
namespace {

std::string scaled(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  constexpr double five_digits = 9999.5;
  return value < five_digits ? fmt::format("{:.4g} {}", value, *unit)
                             : fmt::format("{:.0f} {}", value, *unit);
}

} // namespace

std::string format_size(double bytes) {
  return scaled(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB"});
}

std::string format_time(double seconds) { return scaled(seconds * 1e9, 1000, {"ns", "µs", "ms", "s"}); }

std::string format_rate(double bits_per_second) {
  return scaled(bits_per_second, 1000, {"b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"});
}

std::string format_count(std::uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string count_of(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

} // namespace twinrail::reports
