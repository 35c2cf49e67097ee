#pragma once

#include <string>

#include "reports/checkup.hpp"
#include "reports/exploration.hpp"

namespace twinrail::reports {

// A few lines for a person at a terminal.
std::string summarize(const Result& result, std::string_view time_spent = "");
std::string summarize(const Exploration& exploration);

std::string summarize(const Checkup& checkup);

/// One line of a summary.
std::string row_of(std::string_view label, std::string_view value);
/// As many as keep within 120 columns. All but the first are indented.
std::string wrapped_rows(std::string_view label, std::string_view text, std::size_t indent = 0);

} // namespace twinrail::reports
