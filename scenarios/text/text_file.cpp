#include "scenarios/text/text_file.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>

#include "reports/units.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

constexpr std::string_view byte_order_mark = "\ufeff";

std::string from_utf16(std::string& text, const std::filesystem::path& file) {
  std::string converted(2 * text.size(), '\0');
  char* from = text.data();
  char* to = converted.data();
  std::size_t unread = text.size();
  std::size_t room = converted.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0)
    throw InputError(
        fmt::format("{}: begins as UTF-16 and does not go on so; save it as UTF-8", file.string()));
  converted.resize(converted.size() - room);
  return converted;
}

} // namespace

std::string read_text(const std::filesystem::path& file, std::size_t most_bytes) {
  std::error_code no_size;
  const std::uintmax_t size = file_size(file, no_size);
  const bool is_known_too_large = !no_size && size > most_bytes;

  std::ifstream stream(file, std::ios::binary);
  std::string text;
  text.reserve(no_size || is_known_too_large ? 0 : size);
  std::array<char, 65536> chunk;
  // In chunks, because a pipe has no size to ask for.
  while (!is_known_too_large && stream && text.size() <= most_bytes) {
    stream.read(chunk.data(), chunk.size());
    text.append(chunk.data(), static_cast<std::size_t>(stream.gcount()));
  }
  if (is_known_too_large || text.size() > most_bytes) {
    throw InputError(
        fmt::format("{}: larger than the limit of {}; use \"repeat\" or a pattern, or a part of it",
                    file.string(), reports::format_size(most_bytes)));
  }
  if (!stream.eof())
    throw InputError(fmt::format("cannot read {}: {}; check the path", file.string(), std::strerror(errno)));

  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return from_utf16(text, file);
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

Lines::Lines(std::string_view text, std::string origin) : rest_(text), origin_(std::move(origin)) {
  if (text.find('\0') != std::string_view::npos)
    throw InputError(fmt::format("{}: this is no text file; unpack it, or save it as UTF-8", origin_));
}

bool Lines::next() {
  if (rest_.empty()) return false;
  const auto* end = std::ranges::find_if(rest_, [](char letter) { return letter == '\n' || letter == '\r'; });
  line_ = {rest_.begin(), end};
  rest_.remove_prefix(line_.size());
  if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
  // Files that were joined have one each.
  if (line_.starts_with(byte_order_mark)) line_.remove_prefix(byte_order_mark.size());
  ++number_;
  words_.clear();
  return true;
}

bool Lines::next_with_words() {
  while (next()) {
    if (!words().empty()) return true;
  }
  return false;
}

const std::vector<std::string_view>& Lines::words() const {
  if (!words_.empty()) return words_;
  for (std::string_view rest = line_.substr(0, line_.find('#')); !rest.empty();) {
    std::size_t length = 0;
    while (length < rest.size() && leading_blank(rest.substr(length)) == 0) ++length;
    if (length > 0) words_.push_back(rest.substr(0, length));
    rest.remove_prefix(length > 0 ? length : leading_blank(rest));
  }
  return words_;
}

double Lines::real(std::string_view word, std::string_view what, double least, double most) const {
  double value = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  if (error != std::errc() || end != word.end() || std::isnan(value)) {
    fail(fmt::format("expected {}, not {}{}", what, word.empty() ? "the end of the line" : in_quotes(word),
                     word.find(',') != std::string_view::npos
                         ? "; write decimals with a point, and no thousands separators"
                         : ""));
  }
  if (value < least || value > most)
    fail(
        fmt::format("{} is out of range for {}; use {:.15g} to {:.15g}", in_quotes(word), what, least, most));
  return value;
}

std::int64_t Lines::whole(std::string_view word, std::string_view what, std::int64_t least,
                          std::int64_t most) const {
  const double value = real(word, what, static_cast<double>(least), static_cast<double>(most));
  if (value != std::floor(value))
    fail(fmt::format("{} is a fraction; {} is a whole number", in_quotes(word), what));
  return static_cast<std::int64_t>(value);
}

void Lines::fail_at(std::uint32_t line, std::string_view problem_and_fix) const {
  throw InputError(fmt::format("{}:{}: {}", origin_, std::max(line, 1U), problem_and_fix));
}

std::size_t leading_blank(std::string_view text) {
  if (text.starts_with(' ') || text.starts_with('\t')) return 1;
  return text.starts_with("\u00a0") ? 2 : 0;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter < ' '; }, '?');
  return fmt::format("\"{}{}\"", shown, text.size() > longest ? "..." : "");
}

} // namespace twinrail::scenarios
