#include "backends/posix/huge_pages.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdlib>

namespace twinrail::backends {

// malloc has no such setting once the process runs. So its heap is made to grow now, is marked, and is kept.
void prefer_huge_pages(std::size_t bytes) {
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);
  if (address_space.rlim_cur != RLIM_INFINITY || mallopt(M_MMAP_MAX, 0) == 0) return;
  mallopt(M_TRIM_THRESHOLD, -1);
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  void* heap = nullptr;
  if (posix_memalign(&heap, huge_page, bytes) == 0) madvise(heap, bytes, MADV_HUGEPAGE);
  std::free(heap);
}

} // namespace twinrail::backends
