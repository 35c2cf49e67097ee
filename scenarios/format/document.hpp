#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>

#include "scenarios/text/suggest.hpp"

namespace twinrail::scenarios {

using Json = nlohmann::json;

class Node;

/// A scenario's JSON after `extends` and `--set`, which remembers where each value came from.
class Document {
public:
  static Document read(const std::filesystem::path& file);
  Document(std::string_view text, const std::filesystem::path& path);

  /// Applies one KEY=VALUE.
  void set(const std::string& setting);

  Node root() const;
  const std::string& file() const { return origins_.at(""); }
  /// The files that it extends, nearest first.
  const std::vector<std::filesystem::path>& bases() const { return bases_; }
  /// The file or setting that gave a dotted path its value.
  const std::string& origin_of(std::string path) const;

private:
  void inherit(Json& into, Json& base, const std::string& path, const std::string& file);
  Json& child_to_set(Json& parent, const std::string& key, std::string& path, const std::string& origin);

  Json root_;
  std::vector<std::filesystem::path> bases_;
  std::map<std::string, std::string> origins_;
};

/// A value in a document, which can say where it stands.
class Node {
public:
  Node(const Document& document, const Json& value, std::string path)
      : document_(&document), value_(&value), path_(std::move(path)) {}

  const Json& json() const { return *value_; }
  const std::string& path() const { return path_; }

  /// Null counts as absent, so that a file or setting can take back an inherited value.
  bool has(std::string_view key) const { return !(*this)[key].json().is_null(); }
  Node operator[](std::string_view key) const;
  Node operator[](std::size_t index) const;
  /// Another value in this one's place, such as some of its members. It must outlive the node.
  Node standing_for(const Json& value) const { return {*document_, value, path_}; }

  /// The value as JSON, cut short.
  std::string quoted() const;
  /// Throws InputError.
  [[noreturn]] void fail(std::string_view problem_and_fix) const;

private:
  const Document* document_;
  const Json* value_;
  std::string path_;
};

std::string default_rail_name(std::size_t index);

} // namespace twinrail::scenarios
