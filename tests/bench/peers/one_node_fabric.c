// Open MPI asks libfabric for a provider that reaches both this node and others, and so never gets shm.
// Linked into a program, this takes that wish out of its hints.
#include <dlfcn.h>
#include <rdma/fabric.h>

int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
               const struct fi_info* hints, struct fi_info** info) {
  __typeof__(&fi_getinfo) original = NULL;
  *(void**)&original = dlsym(dlopen("libfabric.so.1", RTLD_NOW), "fi_getinfo");
  if (hints == NULL) return original(version, node, service, flags, hints, info);
  struct fi_info local = *hints;
  local.caps &= ~(FI_LOCAL_COMM | FI_REMOTE_COMM);
  return original(version, node, service, flags, &local, info);
}
