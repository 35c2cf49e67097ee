#include "scenarios/plugin.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "twinrail/errors.hpp"
#include "twinrail/plugin.hpp"

namespace twinrail::scenarios {

Registry load_plugin(const std::filesystem::path& library) {
  const auto refusal = [&](std::string_view why) {
    return InputError(fmt::format("--plugin {}: {}", library.string(), why));
  };
  if (std::error_code absent; !is_regular_file(library, absent))
    throw refusal("there is no such file; check the path");
  // With a bare name, the loader would search its own folders and not the current one.
  void* const handle = dlopen(absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw refusal(fmt::format("it cannot be loaded: {}", dlerror()));

  auto* const its_interface =
      reinterpret_cast<decltype(&twinrail_plugin_interface)>(dlsym(handle, "twinrail_plugin_interface"));
  auto* const add_names = reinterpret_cast<decltype(&twinrail_register)>(dlsym(handle, "twinrail_register"));
  if (its_interface == nullptr || add_names == nullptr)
    throw refusal("it is no plug-in; include <twinrail/plugin.hpp>, and define twinrail_register");
  if (its_interface() != twinrail_plugin_interface())
    throw refusal("it was built for another version of twinrail; compile it again");

  Registry registry;
  try {
    add_names(registry);
  } catch (const std::exception& error) {
    throw refusal(fmt::format("twinrail_register threw: {}", error.what()));
  } catch (...) {
    throw refusal("twinrail_register threw");
  }
  return registry;
}

} // namespace twinrail::scenarios
