#pragma once

#include <stdexcept>

namespace twinrail::scenarios {

/// The user's input is wrong. The message names the file, the key and the fix.
class InputError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace twinrail::scenarios
