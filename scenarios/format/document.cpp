#include "scenarios/format/document.hpp"

#include <fmt/format.h>

#include <optional>
#include <sstream>

#include "scenarios/format/cost_fields.hpp"
#include "scenarios/text/json_text.hpp"
#include "scenarios/text/quantity.hpp"
#include "scenarios/text/text_file.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_extends_chain = 32;

std::string join(const std::string& path, std::string_view key) {
  return path.empty() ? std::string(key) : fmt::format("{}.{}", path, key);
}

/// Paths are relative to the file that they stand in, which merging would forget.
void anchor_paths(Json& scenario, const fs::path& folder) {
  const auto anchor = [&](Json& object, const char* key) {
    if (const auto path = object.find(key); path != object.end() && path->is_string())
      *path = (folder / path->get<std::string>()).string();
  };
  for (const auto& [section, key] :
       {std::pair("workload", "file"), {"workload", "sizes"}, {"protocol", "mca_file"}, {"node", "hwloc"}}) {
    if (scenario.contains(section)) anchor(scenario[section], key);
  }
  const auto anchor_each = [&](Json& object, const char* list, const char* key) {
    if (!object.contains(list) || !object[list].is_array()) return;
    for (Json& item : object[list]) anchor(item, key);
  };
  anchor_each(scenario, "rails", "platform");
  anchor_each(scenario, "rails", "profile");
  if (scenario.contains("workload")) anchor_each(scenario["workload"], "jobs", "sizes");
}

Json parse_layer(std::string_view text, const fs::path& path) {
  Json layer = parse_json(text, path.string());
  if (!layer.is_object()) {
    throw InputError(
        fmt::format(R"({}: a scenario is a JSON object, such as {{"workload": {{"pattern": "pingpong"}}}})",
                    path.string()));
  }
  anchor_paths(layer, path.parent_path());
  return layer;
}

} // namespace

Document Document::read(const fs::path& file) { return {read_text(file), file}; }

Document::Document(std::string_view text, const fs::path& path) : root_(parse_layer(text, path)) {
  origins_[""] = path.string();
  fs::path current = path;
  while (root_.contains("extends")) {
    const Node extends = root()["extends"];
    if (!extends.json().is_string()) extends.fail("must be the name of a file");
    if (bases_.size() == longest_extends_chain) {
      extends.fail(
          fmt::format("the files extend each other in a circle, or in a chain of more than {}; break it",
                      longest_extends_chain));
    }
    current = bases_.emplace_back(current.parent_path() / extends.json().get<std::string>());
    std::string base_text;
    try {
      base_text = read_text(current);
    } catch (const InputError& error) {
      extends.fail(error.what());
    }
    Json base = parse_layer(base_text, current);
    root_.erase("extends");
    inherit(root_, base, "", current.string());
  }
}

void Document::inherit(Json& into, Json& base, const std::string& path, const std::string& file) {
  for (const auto& [key, value] : base.items()) {
    const auto existing = into.find(key);
    if (existing == into.end()) {
      into[key] = std::move(value);
      origins_[join(path, key)] = file;
    } else if (existing->is_object() && value.is_object()) {
      inherit(*existing, value, join(path, key), file);
    }
  }
}

void Document::set(const std::string& setting) {
  const std::string origin = "--set " + setting;
  const std::size_t equals = setting.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw InputError(origin + ": write KEY=VALUE, as in protocol.eager_limit=8KiB");
  }
  const std::string dotted = setting.substr(0, equals);
  if (dotted == "extends") throw InputError(origin + ": only a file can extend another; put it there");
  if (static_cast<std::size_t>(std::count(dotted.begin(), dotted.end(), '.')) >= deepest_nesting) {
    throw InputError(origin + ": no key lies that deep; `twinrail params` lists them");
  }

  Json* target = &root_;
  Json* owner = target;
  std::string path;
  std::istringstream keys(dotted);
  for (std::string key; std::getline(keys, key, '.');) {
    owner = target;
    target = &child_to_set(*owner, key, path, origin);
  }
  // What a rail states wins over its profile, but not over one that is given later.
  if (path.starts_with("rails.") && path.ends_with(".profile") && setting.substr(equals) != "=null") {
    for (const char* key : {"latency", "bandwidth"}) owner->erase(key);
    for (const Field& field : host_cost_table().fields()) owner->erase(std::string(field.name));
  }

  const std::string value = setting.substr(equals + 1);
  const bool is_json = value.starts_with('{') || value.starts_with('[') || Json::accept(value);
  const bool is_name = dotted == "name" && !value.starts_with('"');
  *target = is_json && !is_name ? parse_json(value, origin) : Json(value);
  std::erase_if(origins_, [&](const auto& entry) { return entry.first.starts_with(path + "."); });
  origins_[path] = origin;
}

Json& Document::child_to_set(Json& parent, const std::string& key, std::string& path,
                             const std::string& origin) {
  const bool is_rails = path == "rails";
  if (is_rails && parent.is_null()) parent = Json::array({{{"name", "net"}}});
  if (!parent.is_array()) {
    if (!parent.is_object() && !parent.is_null())
      throw InputError(fmt::format("{}: {} is a value, and has no \"{}\" inside", origin, path, key));
    path = join(path, key);
    if (!parent.contains(key)) origins_[path] = origin;
    return parent[key];
  }

  std::vector<std::string> names;
  for (const Json& item : parent) {
    const bool named = item.contains("name") && item["name"].is_string();
    names.push_back(named      ? item["name"].get<std::string>()
                    : is_rails ? default_rail_name(names.size())
                               : std::to_string(names.size()));
  }
  std::size_t index = static_cast<std::size_t>(std::find(names.begin(), names.end(), key) - names.begin());
  if (index == names.size()) index = whole_number_in(key).value_or(index);
  if (is_rails && key == "shm" && index == parent.size()) parent.push_back({{"name", key}});
  if (index >= parent.size()) {
    const auto dotted =
        std::ranges::find_if(names, [&](const auto& name) { return name.starts_with(key + "."); });
    if (dotted != names.end()) {
      throw InputError(fmt::format(R"({}: "{}" has a dot in its name; write {}.{} for it)", origin, *dotted,
                                   path, dotted - names.begin()));
    }
    const std::vector<std::string_view> known(names.begin(), names.end());
    throw InputError(fmt::format("{}: {} has no \"{}\"; {}", origin, path, key,
                                 known.empty() ? "it is empty" : suggest(key, known)));
  }
  path = join(path, std::to_string(index));
  return parent[index];
}

Node Document::root() const { return {*this, root_, ""}; }

const std::string& Document::origin_of(std::string path) const {
  while (!origins_.contains(path)) {
    const std::size_t dot = path.rfind('.');
    path.resize(dot == std::string::npos ? 0 : dot);
  }
  return origins_.at(path);
}

Node Node::operator[](std::string_view key) const {
  static const Json absent;
  const auto found = value_->find(key);
  return {*document_, found != value_->end() ? *found : absent, join(path_, key)};
}

Node Node::operator[](std::size_t index) const {
  return {*document_, value_->at(index), join(path_, std::to_string(index))};
}

std::string Node::quoted() const {
  if (value_->is_structured()) return value_->is_array() ? "a list" : "an object";
  constexpr std::size_t longest = 60;
  const std::string text = value_->dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

void Node::fail(std::string_view problem_and_fix) const {
  const std::string& origin = document_->origin_of(path_);
  const std::string place =
      origin.starts_with("--set") ? fmt::format("{} with {}", document_->file(), origin) : origin;
  constexpr std::size_t longest_path = 300;
  throw InputError(fmt::format("{}: {}{}{}", place, path_.substr(0, longest_path), path_.empty() ? "" : ": ",
                               problem_and_fix));
}

std::string default_rail_name(std::size_t index) { return index == 0 ? "net" : fmt::format("net{}", index); }

} // namespace twinrail::scenarios
