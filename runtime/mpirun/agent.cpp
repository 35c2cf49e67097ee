#include "runtime/mpirun/agent.hpp"

#include <dlfcn.h>

#include "backends/posix/child_process.hpp"

namespace twinrail::runtime {

std::string Ending::complaint() const {
  if (*last_words.c_str() != '\0') return last_words.c_str();
  if (!is_known) return "was ended by its launcher, or its node was lost";
  if (stage == Stage::stopped || (stage == Stage::finalized && wait_status == 0)) return "";
  if (wait_status == 0 && stage == Stage::before_init) {
    return "ended without calling MPI_Init in a shared library, so none of its messages went through "
           "twinrail; "
           "a statically linked program cannot be run";
  }
  return backends::describe_wait_status(wait_status) + (stage == Stage::before_init ? " before MPI_Init"
                                                        : stage == Stage::in_init   ? " in MPI_Init"
                                                        : stage == Stage::running   ? " before MPI_Finalize"
                                                                                    : "");
}

std::filesystem::path library_path() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&library_path), &own);
  return std::filesystem::canonical(own.dli_fname);
}

} // namespace twinrail::runtime
