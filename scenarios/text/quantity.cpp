#include "scenarios/text/quantity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <stdexcept>

#include "scenarios/text/text_file.hpp"

namespace twinrail::scenarios {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr auto prefixes = std::to_array<Unit>({{"", 1},
                                               {"k", 1e3},
                                               {"K", 1e3},
                                               {"M", 1e6},
                                               {"G", 1e9},
                                               {"T", 1e12},
                                               {"Ki", 0x1p10},
                                               {"Mi", 0x1p20},
                                               {"Gi", 0x1p30},
                                               {"Ti", 0x1p40}});

// The micro sign and the Greek letter look alike, and keyboards differ in which they give.
constexpr auto time_units = std::to_array<Unit>({{"ps", 1e-12},
                                                 {"ns", 1e-9},
                                                 {"us", 1e-6},
                                                 {"\u00b5s", 1e-6},
                                                 {"\u03bcs", 1e-6},
                                                 {"usec", 1e-6},
                                                 {"ms", 1e-3},
                                                 {"msec", 1e-3},
                                                 {"s", 1},
                                                 {"sec", 1},
                                                 {"min", 60},
                                                 {"h", 3600}});

std::optional<double> find(std::span<const Unit> units, std::string_view name) {
  const auto unit =
      std::find_if(units.begin(), units.end(), [&](const Unit& each) { return each.name == name; });
  return unit != units.end() ? std::optional(unit->factor) : std::nullopt;
}

bool strip_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

struct Quantity {
  explicit Quantity(std::string_view typed) : text(trim(typed)) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || !std::isfinite(value)) fail("does not start with a number");
    number = text.substr(0, static_cast<std::size_t>(end - text.data()));
    unit = trim(text.substr(number.size()));
    if (unit.starts_with(',')) fail("has a comma; write decimals with a point, and no thousands separators");
  }

  [[noreturn]] void fail(std::string_view why) const {
    throw std::invalid_argument(fmt::format("{} {}", in_quotes(text), why));
  }

  /// The prefix that was probably meant, for a suggestion.
  std::string likely_prefix() const {
    const std::string lower = lowered(unit);
    if (lower.empty() || std::string_view("kmgt").find(lower[0]) == std::string_view::npos) return "";
    return std::string(1, static_cast<char>(std::toupper(lower[0]))) +
           (lower.size() > 1 && lower[1] == 'i' ? "i" : "");
  }

  std::string_view text;
  std::string_view number;
  std::string_view unit;
  double value = 0;
};

} // namespace

std::string_view trim(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0", "\u2009", "\u202f"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      strip_suffix(text, space);
    }
  }
  return text;
}

std::optional<std::uint64_t> whole_number_in(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

double parse_number(std::string_view text) {
  const Quantity quantity(text);
  if (!quantity.unit.empty()) quantity.fail("is not a plain number");
  return quantity.value;
}

double parse_bytes(std::string_view text) {
  const Quantity size(text);
  std::string_view prefix = size.unit;
  if (prefix.empty() || prefix == "bytes" || prefix == "byte") return size.value;
  const bool says_bytes = strip_suffix(prefix, "B");
  if (const auto factor = find(prefixes, prefix); factor && (says_bytes || prefix.ends_with('i')))
    return size.value * *factor;

  const std::string likely = size.likely_prefix();
  const std::string rest = lowered(size.unit.substr(likely.size()));
  if (rest == "b" && !says_bytes)
    size.fail(
        fmt::format("could be bits or bytes; sizes are in bytes, as in \"{}{}B\"", size.number, likely));
  if (likely.size() == 1 && (rest.empty() || rest == "b")) {
    size.fail(fmt::format("could count in 1000s or in 1024s; write \"{0}{1}B\" or \"{0}{1}iB\"", size.number,
                          likely));
  }
  size.fail("is not a size; use B, kB, MB, GB, TB, KiB, MiB, GiB or TiB");
}

double parse_seconds(std::string_view text) {
  const Quantity time(text);
  if (time.unit.empty() && time.value == 0) return 0;
  if (time.unit.empty())
    time.fail(fmt::format("needs a unit, as in \"{}us\"; use ps, ns, us, ms, s, min or h", time.number));
  if (const auto factor = find(time_units, time.unit)) return time.value * *factor;
  time.fail("is not a time; use ps, ns, us, ms, s, min or h");
}

double parse_bytes_per_second(std::string_view text) {
  const Quantity rate(text);
  if (rate.unit.empty())
    rate.fail(fmt::format("needs a unit, as in \"{0}Gb/s\" (bits) or \"{0}GB/s\" (bytes)", rate.number));
  std::string_view prefix = rate.unit;
  if (strip_suffix(prefix, "ps") || strip_suffix(prefix, "/s")) {
    const bool in_bits = strip_suffix(prefix, "bit") || strip_suffix(prefix, "b");
    const bool in_bytes = !in_bits && strip_suffix(prefix, "B");
    if (const auto factor = find(prefixes, prefix); factor && (in_bits || in_bytes))
      return rate.value * *factor / (in_bits ? 8 : 1);
  }
  const std::string likely = rate.likely_prefix();
  const std::string rest = lowered(rate.unit.substr(likely.size()));
  if (rest.empty() || rest == "b" || rest == "bps" || rest == "b/s") {
    rate.fail(fmt::format("could be bits or bytes; write \"{0}{1}b/s\" for bits or \"{0}{1}B/s\" for bytes",
                          rate.number, likely));
  }
  rate.fail(R"(is not a rate; write it like "100Gbps", "100 Gb/s" or "12.5GB/s")");
}

double parse_flops_per_second(std::string_view text) {
  const Quantity rate(text);
  if (rate.unit.empty()) return rate.value;
  for (const std::string_view unit : {"f", "flops", "flop/s", "FLOPS", "FLOP/s"}) {
    std::string_view prefix = rate.unit;
    if (!strip_suffix(prefix, unit)) continue;
    if (const auto factor = find(prefixes, prefix)) return rate.value * *factor;
  }
  rate.fail(R"(is not a flop rate; write it like "2.5Gf", "2.5 Gflop/s" or 2.5e9)");
}

std::string spell_size(std::uint64_t bytes) {
  for (const char* unit : {"B", "KiB", "MiB", "GiB"}) {
    if (bytes == 0 || bytes % 1024 != 0) return fmt::format("{}{}", bytes, unit);
    bytes /= 1024;
  }
  return fmt::format("{}TiB", bytes);
}

std::string spell_time(core::Time time) {
  std::int64_t count = time.count();
  for (const char* unit : {"ps", "ns", "us", "ms"}) {
    if (count % 1000 != 0) return fmt::format("{}{}", count, unit);
    count /= 1000;
  }
  return fmt::format("{}s", count);
}

std::string spell_rate(double bytes_per_second) {
  std::string usual = fmt::format("{}Gbps", bytes_per_second * 8 / 1e9);
  return parse_bytes_per_second(usual) == bytes_per_second ? usual : fmt::format("{}B/s", bytes_per_second);
}

} // namespace twinrail::scenarios
