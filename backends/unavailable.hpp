#pragma once

#include <stdexcept>

namespace twinrail::backends {

/// A backend cannot run here. The message says why, and what to do.
class Unavailable : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace twinrail::backends
