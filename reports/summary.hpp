#pragma once

#include <string>

#include "reports/checkup.hpp"
#include "reports/exploration.hpp"

namespace twinrail::reports {

/// A few lines for a person at a terminal.
std::string summarize(const Result& result);
std::string summarize(const Exploration& exploration);

std::string summarize(const Checkup& checkup);

/// What went worse than it could have without failing the run, each with its fix.
std::vector<std::string> notes_on(const Result& result);

} // namespace twinrail::reports
