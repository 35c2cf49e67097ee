#include "scenarios/text/json_text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <sys/mman.h>

#include <set>

#include "reports/units.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

using Json = nlohmann::json;

/// A pass ahead of the real one, which would let the later of two equal keys win in silence.
class DuplicateKeyCheck final : public Json::json_sax_t {
public:
  explicit DuplicateKeyCheck(const std::string& origin) : origin_(origin) {}

  bool null() override { return count_value(); }
  bool boolean(bool /*value*/) override { return count_value(); }
  bool number_integer(number_integer_t /*value*/) override { return count_value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count_value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count_value(); }
  bool string(string_t& /*value*/) override { return count_value(); }
  bool binary(binary_t& /*value*/) override { return count_value(); }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    levels_.back().current = name;
    if (levels_.back().keys.insert(name).second) return true;
    std::vector<std::string_view> path;
    for (const Level& level : levels_) {
      if (!level.keys.empty()) path.push_back(level.current);
    }
    throw InputError(
        fmt::format("{}: {}: duplicate key; keep one of the two", origin_, fmt::join(path, ".")));
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    // The library's text starts with its own error code, in brackets.
    std::string_view text = error.what();
    text.remove_prefix(text.find("] ") + 2);
    constexpr std::size_t longest = 300;
    throw InputError(
        fmt::format("{}: {}. A scenario is JSON in UTF-8: keys and text in straight double quotes, "
                    "and no comma before a closing bracket",
                    origin_, text.substr(0, longest)));
  }

  std::size_t values() const { return values_; }

private:
  struct Level {
    std::set<std::string> keys;
    std::string current;
  };

  bool count_value() {
    ++values_;
    return true;
  }

  bool open() {
    if (levels_.size() == deepest_nesting) {
      throw InputError(
          fmt::format("{}: nested more than {} deep, which no scenario needs", origin_, deepest_nesting));
    }
    levels_.emplace_back();
    return count_value();
  }

  bool close() {
    levels_.pop_back();
    return true;
  }

  const std::string& origin_;
  std::vector<Level> levels_;
  std::size_t values_ = 0;
};

/// The library needs memory to destroy a document, so running out in the middle of one would abort.
void require_room_for(std::size_t values, const std::string& origin) {
  constexpr std::size_t bytes_for_value = 200;
  const std::size_t size = values * bytes_for_value;
  void* trial = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (trial == MAP_FAILED) {
    throw InputError(
        fmt::format(R"({}: there is not the {} of memory to read it; use "repeat", or raise ulimit -v)",
                    origin, reports::format_size(size)));
  }
  munmap(trial, size);
}

} // namespace

Json parse_json(std::string_view text, const std::string& origin) {
  constexpr bool allow_comments = true;
  // The library would take it for the end.
  if (text.find('\0') != std::string_view::npos)
    throw InputError(origin + ": this is no text file; unpack it, or save it as UTF-8");
  DuplicateKeyCheck vetter(origin);
  Json::sax_parse(text, &vetter, Json::input_format_t::json, true, allow_comments);
  require_room_for(vetter.values(), origin);
  return Json::parse(text, nullptr, true, allow_comments);
}

} // namespace twinrail::scenarios
