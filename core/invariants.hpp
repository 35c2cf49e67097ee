#pragma once

#include <cstddef>
#include <string_view>

namespace twinrail::core {

/// The outcome of checking an endpoint's internal state. Each part adds the invariants that are its own.
struct InvariantCheck {
  std::string_view broken; ///< The first that does not hold, in words. Empty if all do.
  std::size_t items_examined = 0;

  void require(bool holds, std::string_view otherwise) {
    if (!holds && broken.empty()) broken = otherwise;
  }
};

} // namespace twinrail::core
