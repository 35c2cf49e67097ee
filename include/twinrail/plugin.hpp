#pragma once

// For a shared library that `--plugin` loads. It includes this header and defines `twinrail_register`.

#include "twinrail/registry.hpp"

extern "C" {

/// Adds the library's names to an empty registry.
[[gnu::visibility("default")]] void twinrail_register(twinrail::Registry& registry);

/// It changes when a plug-in has to be compiled again.
[[gnu::used]] [[gnu::visibility("default")]] inline int twinrail_plugin_interface() { return 1; }
}
