#pragma once

#include <string>

namespace twinrail::reports {

/// Quoted where need be, and never a formula.
std::string csv_cell(std::string text);

} // namespace twinrail::reports
