#pragma once

#include <stdexcept>

namespace twinrail {

/// The user's input is wrong. The message names the file, the key and the fix.
class InputError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A backend cannot run here, or a port cannot be reached. The message says why, and what to do.
class Unavailable : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace twinrail
