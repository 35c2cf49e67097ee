#pragma once

#include <nlohmann/json.hpp>

#include "reports/result.hpp"

namespace twinrail::reports {

using Json = nlohmann::ordered_json;

/// Of every result that this folder writes.
inline constexpr int format_version = 1;

Json document_of(const Result& result);
/// As `numbers_of`.
std::map<std::string, double> numbers_in(const Json& document);

inline std::string text_of(const Json& json, int indent = -1) {
  // A scenario may be named after a file, and file names need not be UTF-8.
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

} // namespace twinrail::reports
