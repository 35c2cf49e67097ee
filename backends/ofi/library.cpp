#include "backends/ofi/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

#include "twinrail/errors.hpp"

namespace twinrail::backends::ofi {
namespace {

Library open_library() {
  // Without this setting, the psm provider takes over the fatal signals and writes files to the working
  // directory.
  setenv("IPATH_NO_BACKTRACE", "1", 0);
  void* handle = dlopen("libfabric.so.1", RTLD_NOW | RTLD_GLOBAL);
  if (handle == nullptr) throw Unavailable(fmt::format("cannot load libfabric ({}); install it", dlerror()));
  Library library{};
  const auto find = [handle]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
  };
  find(library.getinfo, "fi_getinfo");
  find(library.dupinfo, "fi_dupinfo");
  find(library.freeinfo, "fi_freeinfo");
  find(library.fabric, "fi_fabric");
  find(library.strerror, "fi_strerror");
  return library;
}

} // namespace

const Library& Library::load() {
  static const Library library = open_library();
  return library;
}

} // namespace twinrail::backends::ofi
