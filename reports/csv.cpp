#include "reports/csv.hpp"

#include <iomanip>
#include <regex>
#include <sstream>

namespace twinrail::reports {

/// A spreadsheet takes a cell that begins with one of a few signs for a formula, even in quotes.
std::string csv_cell(std::string text) {
  static const std::regex negative_number(R"(-[0-9]{1,20}(\.[0-9]{1,20})?(e[-+]?[0-9]{1,3})?)");
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (start != std::string::npos && std::string_view("=+-@").find(text[start]) != std::string_view::npos &&
      !std::regex_match(text, negative_number))
    text.insert(0, "'");
  // Where the comma is the decimal mark, a semicolon or a tab would start a new cell.
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::ostringstream quoted;
  quoted << std::quoted(text, '"', '"');
  return quoted.str();
}

} // namespace twinrail::reports
