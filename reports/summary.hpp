#pragma once

#include <string>

#include "reports/result.hpp"

namespace twinrail::reports {

/// A few lines for a person at a terminal.
std::string summarize(const Result& result);

} // namespace twinrail::reports
