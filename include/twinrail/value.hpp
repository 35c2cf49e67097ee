#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

namespace twinrail {

/// A number, a text or nothing: an argument from a scenario, or a rank's answer.
class Value {
public:
  /// A whole number is unsigned only if it does not fit the signed type.
  using Variant = std::variant<std::monostate, std::int64_t, std::uint64_t, double, std::string>;

  Value() = default;
  Value(std::integral auto number) : variant_(static_cast<std::int64_t>(number)) {
    if (!std::in_range<std::int64_t>(+number)) variant_ = static_cast<std::uint64_t>(number);
  }
  Value(std::floating_point auto number) : variant_(static_cast<double>(number)) {}
  Value(std::string text) : variant_(std::move(text)) {}
  Value(const char* text) : variant_(text) {}

  bool has_value() const { return variant_.index() != 0; }
  const Variant& variant() const { return variant_; }

  /// As std::string or an arithmetic type. Throws std::invalid_argument unless it is one, and fits.
  template <class T> T as() const {
    return std::visit(
        []<class Held>(const Held& held) -> T {
          if constexpr (std::same_as<T, Held> || (std::floating_point<T> && std::is_arithmetic_v<Held>)) {
            return static_cast<T>(held);
          } else if constexpr (std::floating_point<T> && std::same_as<Held, std::string>) {
            // JSON lacks these numbers, so a result has them as text.
            if (held == "nan" || held == "inf" || held == "-inf") return static_cast<T>(std::stod(held));
          } else if constexpr (std::integral<T> && std::integral<Held>) {
            if (std::cmp_equal(+static_cast<T>(held), held)) return static_cast<T>(held);
          }
          throw std::invalid_argument("a value does not fit the type that it is read as");
        },
        variant_);
  }

  bool operator==(const Value&) const = default;

private:
  Variant variant_;
};

using Arguments = std::map<std::string, Value, std::less<>>;

} // namespace twinrail
