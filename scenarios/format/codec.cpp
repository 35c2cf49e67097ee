#include "scenarios/format/codec.hpp"

#include <fmt/format.h>

#include <cmath>

#include "scenarios/text/quantity.hpp"

namespace twinrail::scenarios {
namespace {

constexpr core::Time longest_duration = std::chrono::hours(240);

std::string spell_whole(std::uint64_t value, Measure measure) {
  return measure == Measure::bytes ? spell_size(value) : std::to_string(value);
}

std::string spell_range(Measure measure, std::uint64_t least, std::uint64_t most) {
  return fmt::format("{} to {}", spell_whole(least, measure), spell_whole(most, measure));
}

} // namespace

double read_quantity(const Node& node, double (*parse)(std::string_view)) {
  const Json& json = node.json();
  if (!json.is_string() && !json.is_number())
    node.fail(fmt::format("expected a quantity, not {}", node.quoted()));
  try {
    return parse(json.is_string() ? json.get<std::string>() : json.dump());
  } catch (const std::invalid_argument& error) {
    node.fail(error.what());
  }
}

std::uint64_t read_whole(const Node& node, Measure measure, std::uint64_t least, std::uint64_t most) {
  const auto reject = [&](std::string_view why) {
    node.fail(fmt::format("{} {}; use a whole number from {}", node.quoted(), why,
                          spell_range(measure, least, most)));
  };
  std::uint64_t value = 0;
  if (node.json().is_number_unsigned()) {
    value = node.json().get<std::uint64_t>();
  } else {
    const double real = read_quantity(node, measure == Measure::bytes ? parse_bytes : parse_number);
    // "4.1 MB" is a whole number of bytes, though not in binary floating point.
    constexpr double rounding_error = 1e-15;
    if (real < 0) reject("is negative");
    if (std::abs(real - std::round(real)) > real * rounding_error) reject("is a fraction");
    if (real >= 0x1p63) reject("is too large");
    value = static_cast<std::uint64_t>(std::round(real));
  }
  if (value < least || value > most) reject(value < least ? "is too small" : "is too large");
  return value;
}

Json write_whole(std::uint64_t value, Measure measure) {
  return measure == Measure::bytes ? Json(spell_size(value)) : Json(value);
}

Json whole_schema(Measure measure, std::uint64_t least, std::uint64_t most) {
  return {{"type", measure == Measure::bytes ? Json{"integer", "string"} : Json("integer")},
          {"minimum", least},
          {"maximum", most},
          {"x-values", spell_range(measure, least, most)}};
}

Codec<core::Time> duration(core::Time least) {
  return {[least](const Node& node, core::Time& value) {
            const double seconds = read_quantity(node, parse_seconds);
            value = core::from_seconds(std::max(seconds, 0.0));
            if (seconds < 0 || value < least || value > longest_duration) {
              node.fail(fmt::format("{} is out of range; use a time from {} to 240h", node.quoted(),
                                    spell_time(least)));
            }
          },
          [](const core::Time& value) { return Json(spell_time(value)); },
          {{"type", {"string", "integer"}}, {"minimum", 0}, {"maximum", 0}, {"x-values", "a time"}}};
}

Codec<double> real(double least, double most) {
  const std::string range = fmt::format("{} to {}", least, most);
  return {[=](const Node& node, double& value) {
            value = read_quantity(node, parse_number);
            if (value < least || value > most)
              node.fail(fmt::format("{} is out of range; use a number from {}", node.quoted(), range));
          },
          [](const double& value) { return Json(value); },
          {{"type", "number"}, {"minimum", least}, {"maximum", most}, {"x-values", range}}};
}

Codec<double> rate() {
  return {[](const Node& node, double& value) {
            value = read_quantity(node, parse_bytes_per_second);
            if (value * 8 < 1e3 || value * 8 > 1e15) {
              node.fail(fmt::format("{} is out of range; use a rate from 1kbps to 1000Tbps", node.quoted()));
            }
          },
          [](const double& value) { return Json(spell_rate(value)); },
          {{"type", "string"}, {"x-values", "a rate"}}};
}

Codec<bool> boolean() {
  return {[](const Node& node, bool& value) {
            if (!node.json().is_boolean())
              node.fail(fmt::format("expected true or false, without quotes, not {}", node.quoted()));
            value = node.json().get<bool>();
          },
          [](const bool& value) { return Json(value); },
          {{"type", "boolean"}, {"x-values", "true, false"}}};
}

Codec<bool> flag() {
  Codec<bool> codec = boolean();
  codec.write = [](const bool& value) { return value ? Json(true) : Json(); };
  return codec;
}

Codec<std::string> text() {
  return {[](const Node& node, std::string& value) {
            if (!node.json().is_string())
              node.fail(fmt::format("expected text in double quotes, not {}", node.quoted()));
            value = node.json().get<std::string>();
          },
          [](const std::string& value) { return value.empty() ? Json() : Json(value); },
          {{"type", "string"}, {"x-values", "text"}}};
}

Codec<std::string> file_path() {
  return {text().read,
          [](const std::string& path) {
            return path.empty() ? Json() : Json(std::filesystem::absolute(path).lexically_normal().string());
          },
          {{"type", "string"}, {"x-values", "a file"}}};
}

std::string existing_file(const Node& node) {
  std::string path;
  text().read(node, path);
  std::error_code absent;
  if (std::filesystem::is_directory(path, absent)) node.fail(path + " is a folder; name a file in it");
  if (!std::filesystem::is_regular_file(path, absent))
    node.fail(fmt::format(
        "there is no file {}; paths are relative to the scenario, or with --set to the current folder",
        path));
  return path;
}

Codec<std::size_t> position_in(std::vector<std::string_view> names) {
  return {[names](const Node& node, std::size_t& position) {
            const std::string typed =
                node.json().is_string() ? node.json().get<std::string>() : node.quoted();
            position = static_cast<std::size_t>(std::find(names.begin(), names.end(), typed) - names.begin());
            if (position == names.size())
              node.fail(fmt::format("{} is not a choice here; {}", node.quoted(), suggest(typed, names)));
          },
          [names](const std::size_t& position) { return Json(names.at(position)); },
          {{"enum", names}, {"x-values", fmt::format("{}", fmt::join(names, ", "))}}};
}

Json schema_or_word(const Json& schema, std::string_view word) {
  Json plain = schema;
  plain.erase("x-values");
  return {{"anyOf", {plain, {{"const", word}}}},
          {"x-values", fmt::format("{}, or {}", schema.value("x-values", ""), word)}};
}

void require_object(const Node& node) {
  if (!node.json().is_object())
    node.fail(fmt::format("expected an object in curly brackets, not {}", node.quoted()));
}

void require_list(const Node& node) {
  if (!node.json().is_array())
    node.fail(fmt::format("expected a list in square brackets, not {}", node.quoted()));
}

Json list_schema(const Json& item) {
  return {{"type", "array"},
          {"items", item},
          {"x-values", item.contains("x-values") ? "a list, each " + item.value("x-values", "") : "a list"}};
}

void require_version(const Node& node, int version) {
  if (node.json() == version || node.json() == std::to_string(version)) return;
  node.fail(fmt::format("this twinrail reads version {}, not {}; upgrade it, or correct the number", version,
                        node.quoted()));
}

void read_fields(const std::vector<Field>& fields, const Node& node, void* owner) {
  const Json& object = node.json();
  require_object(node);
  for (const auto& item : object.items()) {
    const std::string& key = item.key();
    if (std::any_of(fields.begin(), fields.end(), [&](const Field& field) { return field.name == key; }))
      continue;
    std::vector<std::string_view> offered(fields.size());
    std::ranges::transform(fields, offered.begin(), &Field::name);
    node[key].fail("unknown key; " + suggest(key, offered));
  }
  for (const Field& field : fields) {
    if (const auto value = object.find(field.name); value != object.end() && !value->is_null()) {
      field.read(node[field.name], owner);
    } else if (field.presence == Presence::required) {
      const std::string values = field.schema.value("x-values", "");
      node.fail(fmt::format("\"{}\" is missing; add it. {}{}", field.name, field.help,
                            values.empty() ? "" : ": " + values));
    }
  }
}

Json write_fields(const std::vector<Field>& fields, const void* owner) {
  Json object = Json::object();
  for (const Field& field : fields) {
    if (Json value = field.write(owner); !value.is_null()) object[field.name] = std::move(value);
  }
  return object;
}

Json fields_schema(const std::vector<Field>& fields, const void* defaults) {
  Json schema{{"type", "object"}, {"additionalProperties", false}};
  for (const Field& field : fields) {
    Json& property = schema["properties"][field.name] = field.schema;
    property["description"] = field.help;
    if (field.presence == Presence::required) {
      schema["required"].push_back(field.name);
    } else if (const Json value = field.write(defaults); !value.is_null() && !value.is_structured()) {
      property["default"] = value;
    }
  }
  return schema;
}

} // namespace twinrail::scenarios
