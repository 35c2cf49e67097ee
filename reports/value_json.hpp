#pragma once

#include <nlohmann/json.hpp>

#include "twinrail/value.hpp"

template <> struct nlohmann::adl_serializer<twinrail::Value> {
  template <class Json> static void to_json(Json& json, const twinrail::Value& value) {
    std::visit(
        [&]<class Held>(const Held& held) {
          if constexpr (!std::same_as<Held, std::monostate>) json = held;
        },
        value.variant());
  }

  template <class Json> static twinrail::Value from_json(const Json& json) {
    if (json.is_null()) return {};
    if (json.is_boolean()) return json.template get<bool>();
    if (json.is_number_unsigned()) return json.template get<std::uint64_t>();
    if (json.is_number_integer()) return json.template get<std::int64_t>();
    if (json.is_number_float()) return json.template get<double>();
    return json.template get<std::string>();
  }

  template <class Json> static void from_json(const Json& json, twinrail::Value& value) {
    value = from_json(json);
  }
};
