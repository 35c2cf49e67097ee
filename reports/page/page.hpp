#pragma once

#include "reports/json.hpp"

namespace twinrail::reports {

/// One file that needs no other: the sources in page/, their plotting library, and this for them to show.
std::string page_of(const Json& data);

} // namespace twinrail::reports
