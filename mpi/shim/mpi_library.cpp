#include "mpi/shim/mpi_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include "mpi/rank/rank.hpp"

namespace twinrail::mpi {
namespace {

std::string self_description() {
  constexpr std::size_t longest = 8192;
  std::array<char, longest> text{};
  int size = 0;
  reinterpret_cast<int (*)(char*, int*)>(find_mpi_function("PMPI_Get_library_version"))(text.data(), &size);
  return text.data();
}

std::uintptr_t predefined(const char* in_open_mpi, std::uintptr_t in_mpich) {
  if (!is_open_mpi()) return in_mpich;
  // A program that names it has a copy of its own, which is the one in use.
  void* programs = dlsym(RTLD_DEFAULT, in_open_mpi);
  return reinterpret_cast<std::uintptr_t>(programs != nullptr ? programs
                                                              : dlsym(find_mpi_library(), in_open_mpi));
}

} // namespace

// RTLD_NEXT would not do, because Python loads the MPI locally.
void* find_mpi_library() {
  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t /*size*/, void* found) {
        const std::string_view name = basename(loaded->dlpi_name);
        if (!name.starts_with("libmpi.so") && !name.starts_with("libmpich.so")) return 0;
        *static_cast<const char**>(found) = loaded->dlpi_name;
        return 1;
      },
      static_cast<void*>(&path));
  return path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

void* find_mpi_function(const char* name) {
  void* library = find_mpi_library();
  if (void* function = dlsym(library != nullptr ? library : RTLD_NEXT, name)) return function;
  if (Rank* rank = Rank::find()) rank->end(std::string("has no MPI library with ") + name);
  std::abort();
}

std::string mpi_version() {
  const std::string text = self_description();
  std::string version;
  for (const char letter : text.substr(0, text.find_first_of(",\n"))) {
    if (std::isspace(letter) == 0 || !version.ends_with(' '))
      version += std::isspace(letter) != 0 ? ' ' : letter;
  }
  constexpr std::string_view label = " Version:";
  if (const std::size_t at = version.find(label); at != std::string::npos) version.erase(at, label.size());
  return version;
}

bool is_open_mpi() { return dlsym(find_mpi_library(), "ompi_mpi_comm_self") != nullptr; }

std::uintptr_t comm_self() { return predefined("ompi_mpi_comm_self", 0x44000001); }
std::uintptr_t comm_world() { return predefined("ompi_mpi_comm_world", 0x44000000); }

bool mpi_lacks_libfabric() {
  const std::string text = self_description();
  const std::size_t device = text.find("MPICH Device:");
  return device != std::string::npos && text.find("ofi", device) > text.find('\n', device);
}

} // namespace twinrail::mpi
