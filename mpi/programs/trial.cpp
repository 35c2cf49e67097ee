// The MPI program that `twinrail doctor` runs. It loads the MPI of whichever launcher has started it, so that
// doctor needs no compiler.

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "backends/posix/process_tree.hpp"

namespace {

/// The library is looked for beside the launcher, which is the parent of this process's agent, and then in
/// the system's folders.
void* load(std::initializer_list<const char*> names) {
  const std::string launcher = std::to_string(twinrail::backends::parent_of(std::to_string(getppid())));
  std::error_code unknown;
  const auto prefix =
      std::filesystem::read_symlink("/proc/" + launcher + "/exe", unknown).parent_path().parent_path();
  for (const std::filesystem::path& folder : {prefix / "lib", std::filesystem::path()}) {
    for (const char* name : names) {
      if (void* library = dlopen((folder / name).c_str(), RTLD_LAZY | RTLD_GLOBAL)) return library;
    }
  }
  return nullptr;
}

template <class... Arguments> bool succeeds(const char* function, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_DEFAULT, function))(arguments...) == 0;
}

} // namespace

int main() {
  const bool is_open_mpi = std::getenv("OMPI_COMM_WORLD_RANK") != nullptr;
  void* library = is_open_mpi ? load({"libmpi.so.40"}) : load({"libmpi.so.12", "libmpich.so.12"});
  if (library == nullptr) {
    std::cerr << dlerror() << '\n';
    return 1;
  }
  constexpr int mpich_comm_world = 0x44000000;
  const bool works = succeeds("MPI_Init", nullptr, nullptr) &&
                     (is_open_mpi ? succeeds("MPI_Barrier", dlsym(library, "ompi_mpi_comm_world"))
                                  : succeeds("MPI_Barrier", mpich_comm_world)) &&
                     succeeds("MPI_Finalize");
  return works ? 0 : 1;
}
