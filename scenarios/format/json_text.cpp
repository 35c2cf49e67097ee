#include "scenarios/format/json_text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <set>

#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

using Json = nlohmann::json;

/// A pass ahead of the real one, which would let the later of two equal keys win in silence.
class Vetter final : public Json::json_sax_t {
public:
  explicit Vetter(const std::string& origin) : origin_(origin) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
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

private:
  struct Level {
    std::set<std::string> keys;
    std::string current;
  };

  bool open() {
    if (levels_.size() == deepest_nesting) {
      throw InputError(
          fmt::format("{}: nested more than {} deep, which no scenario needs", origin_, deepest_nesting));
    }
    levels_.emplace_back();
    return true;
  }

  bool close() {
    levels_.pop_back();
    return true;
  }

  const std::string& origin_;
  std::vector<Level> levels_;
};

} // namespace

Json parse_json(std::string_view text, const std::string& origin) {
  constexpr bool allow_comments = true;
  Vetter vetter(origin);
  Json::sax_parse(text, &vetter, Json::input_format_t::json, true, allow_comments);
  return Json::parse(text, nullptr, true, allow_comments);
}

} // namespace twinrail::scenarios
