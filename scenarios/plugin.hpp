#pragma once

#include <filesystem>

#include "twinrail/registry.hpp"

namespace twinrail::scenarios {

/// What a shared library registers. It stays loaded until the process ends. Throws InputError.
Registry load_plugin(const std::filesystem::path& library);

} // namespace twinrail::scenarios
