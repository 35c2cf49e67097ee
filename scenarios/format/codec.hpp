#pragma once

// A key is declared once, as a Field with a Codec. Reading it, saving it, its JSON Schema and its line in
// `twinrail params` all follow from that.

#include <functional>
#include <optional>

#include "core/types.hpp"
#include "scenarios/format/document.hpp"

namespace twinrail::scenarios {

/// How values of one kind are read, written and described.
template <class T> struct Codec {
  /// Changes only what the node states, so that values can be laid over defaults.
  std::function<void(const Node&, T&)> read;
  /// Null leaves the key out.
  std::function<Json(const T&)> write;
  /// Its "x-values" says in words what is allowed.
  Json schema;
};

// Plain values

enum class Measure : std::uint8_t { count, bytes };

std::uint64_t read_whole(const Node& node, Measure measure, std::uint64_t least, std::uint64_t most);
Json write_whole(std::uint64_t value, Measure measure);
Json whole_schema(Measure measure, std::uint64_t least, std::uint64_t most);

template <class T> Codec<T> whole(Measure measure, std::uint64_t least, std::uint64_t most) {
  return {[=](const Node& node, T& value) { value = static_cast<T>(read_whole(node, measure, least, most)); },
          [=](const T& value) { return write_whole(static_cast<std::uint64_t>(value), measure); },
          whole_schema(measure, least, most)};
}

template <class T = std::uint32_t> Codec<T> count(std::uint64_t least, std::uint64_t most) {
  return whole<T>(Measure::count, least, most);
}

template <class T = std::uint32_t> Codec<T> size(std::uint64_t least, std::uint64_t most) {
  return whole<T>(Measure::bytes, least, most);
}

/// Applies one of the parsers of quantity.hpp to a number or a string.
double read_quantity(const Node& node, double (*parse)(std::string_view));

Codec<core::Time> duration(core::Time least = {});
Codec<double> real(double least, double most);
Codec<double> rate();
Codec<bool> boolean();
/// A boolean that is saved only if it is true.
Codec<bool> flag();
Codec<std::string> text();
/// It is saved in full, so that the saved scenario may be moved.
Codec<std::string> file_path();
/// The path that the node states, if there is such a file.
std::string existing_file(const Node& node);

/// Reads one of `names` as its position among them.
Codec<std::size_t> position_in(std::vector<std::string_view> names);

/// An enum whose enumerators, from `first` on, have these names.
template <class Enum> Codec<Enum> choice(std::vector<std::string_view> names, Enum first = {}) {
  const Codec<std::size_t> position = position_in(std::move(names));
  const auto offset = static_cast<std::size_t>(first);
  return {[=, read = position.read](const Node& node, Enum& value) {
            std::size_t index = 0;
            read(node, index);
            value = static_cast<Enum>(index + offset);
          },
          [=, write = position.write](const Enum& value) {
            return write(static_cast<std::size_t>(value) - offset);
          },
          position.schema};
}

// Combinations

template <class T> Codec<std::optional<T>> optional(const Codec<T>& inner) {
  return {[read = inner.read](const Node& node, std::optional<T>& value) { read(node, value.emplace()); },
          [write = inner.write](const std::optional<T>& value) { return value ? write(*value) : Json(); },
          inner.schema};
}

Json schema_or_word(const Json& schema, std::string_view word);

/// Also takes a word that stands for a special value.
template <class T> Codec<T> or_word(std::string_view word, T special, const Codec<T>& inner) {
  return {[=, read = inner.read](const Node& node, T& value) {
            if (node.json().is_string() && node.json().get_ref<const std::string&>() == word) {
              value = special;
            } else {
              read(node, value);
            }
          },
          [=, write = inner.write](const T& value) { return value == special ? Json(word) : write(value); },
          schema_or_word(inner.schema, word)};
}

template <class T> Codec<std::optional<T>> or_auto(const Codec<T>& inner) {
  return or_word<std::optional<T>>("auto", std::nullopt, optional(inner));
}

void require_object(const Node& node);
void require_list(const Node& node);
Json list_schema(const Json& item);

template <class T> Codec<std::vector<T>> list_of(const Codec<T>& item) {
  return {[read = item.read](const Node& node, std::vector<T>& values) {
            require_list(node);
            values.assign(node.json().size(), T());
            for (std::size_t i = 0; i < values.size(); ++i) read(node[i], values[i]);
          },
          [write = item.write](const std::vector<T>& values) {
            Json list = Json::array();
            for (const T& value : values) list.push_back(write(value));
            return list;
          },
          list_schema(item.schema)};
}

/// Leaves the key out in place of an empty value.
template <class T> Codec<T> unless_empty(Codec<T> codec) {
  codec.write = [write = codec.write](const T& value) { return value.empty() ? Json() : write(value); };
  return codec;
}

// Objects

enum class Presence : std::uint8_t { optional, required };

/// One key of an object. Its owner is untyped so that tables cost little to compile; `Table` keeps it right.
struct Field {
  std::string_view name;
  std::string_view help;
  Presence presence = Presence::optional;
  std::function<void(const Node&, void*)> read;
  std::function<Json(const void*)> write;
  Json schema;
};

void read_fields(const std::vector<Field>& fields, const Node& node, void* owner);
Json write_fields(const std::vector<Field>& fields, const void* owner);
Json fields_schema(const std::vector<Field>& fields, const void* defaults);

/// The keys of the object that describes an Owner. They are read in the order they were added.
template <class Owner> class Table {
public:
  template <class T, class Base>
  Table& add(std::string_view name, T Base::*member, const Codec<T>& codec, std::string_view help,
             Presence presence = Presence::optional) {
    fields_.push_back({name, help, presence,
                       [member, read = codec.read](const Node& node, void* owner) {
                         read(node, static_cast<Owner*>(owner)->*member);
                       },
                       [member, write = codec.write](const void* owner) {
                         return write(static_cast<const Owner*>(owner)->*member);
                       },
                       codec.schema});
    return *this;
  }

  /// A key that is not just one member.
  Table& add(std::string_view name, const Codec<Owner>& codec, std::string_view help,
             Presence presence = Presence::optional) {
    fields_.push_back(
        {name, help, presence,
         [read = codec.read](const Node& node, void* owner) { read(node, *static_cast<Owner*>(owner)); },
         [write = codec.write](const void* owner) { return write(*static_cast<const Owner*>(owner)); },
         codec.schema});
    return *this;
  }

  void read(const Node& node, Owner& owner) const { read_fields(fields_, node, &owner); }
  Json write(const Owner& owner) const { return write_fields(fields_, &owner); }
  Json schema(const Owner& defaults = {}) const { return fields_schema(fields_, &defaults); }

  const std::vector<Field>& fields() const { return fields_; }

  Codec<Owner> codec() const {
    const auto table = std::make_shared<Table>(*this);
    return {[table](const Node& node, Owner& owner) { table->read(node, owner); },
            [table](const Owner& owner) { return table->write(owner); }, schema()};
  }

private:
  std::vector<Field> fields_;
};

void require_version(const Node& node, int version);

template <class Owner> Codec<Owner> version_codec(int version) {
  return {[version](const Node& node, Owner& /*owner*/) { require_version(node, version); },
          [version](const Owner& /*owner*/) { return Json(version); },
          {{"const", version}, {"x-values", std::to_string(version)}}};
}

/// For a key that other code reads and writes, once what it depends on is known.
template <class Owner> Codec<Owner> handled_elsewhere(Json schema) {
  return {[](const Node& /*node*/, Owner& /*owner*/) {}, [](const Owner& /*owner*/) { return Json(); },
          std::move(schema)};
}

} // namespace twinrail::scenarios
