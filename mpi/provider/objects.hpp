#pragma once

// libfabric's objects are C structs that begin with a `fid` and hold tables of functions.

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>

namespace twinrail::mpi {

inline constexpr std::size_t inject_size = 64;

/// An endpoint's name is its rank.
using Name = std::int64_t;

/// Fits any place in a table, for what the provider does not offer.
struct NotOffered {
  template <class Result, class... Arguments> using Function = Result (*)(Arguments...);
  template <class Result, class... Arguments>
  constexpr operator Function<Result, Arguments...>() const noexcept {
    return [](Arguments... /*arguments*/) { return static_cast<Result>(-FI_ENOSYS); };
  }
};
inline constexpr NotOffered not_offered;

/// For an object that is made with `new`, and that nothing binds to.
template <class Object>
fi_ops plain_operations{.size = sizeof(fi_ops),
                        .close =
                            [](fid* object) {
                              delete reinterpret_cast<Object*>(object);
                              return 0;
                            },
                        .bind = not_offered,
                        .control = not_offered,
                        .ops_open = not_offered};

/// It never moves its names, so one thread may insert while others send.
struct AddressVector {
  static constexpr std::size_t capacity = 65536;

  bool has(fi_addr_t address) const {
    return address < std::min(count.load(std::memory_order_relaxed), capacity);
  }

  fid_av base;
  std::atomic<std::size_t> count = 0;
  std::unique_ptr<Name[]> names = std::make_unique_for_overwrite<Name[]>(capacity); ///< By address.
};

int open_fabric(fi_fabric_attr* attributes, fid_fabric** fabric, void* context);
int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** endpoint, void* context);
int open_completion_queue(fid_domain* domain, fi_cq_attr* attributes, fid_cq** queue, void* context);

} // namespace twinrail::mpi
