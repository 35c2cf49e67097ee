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

} // namespace twinrail::reports
