// What the provider offers, and its entry point.

#include <dlfcn.h>
#include <rdma/providers/fi_prov.h>

#include <memory>

#include "mpi/provider/objects.hpp"
#include "mpi/rank/rank.hpp"

namespace twinrail::mpi {
namespace {

/// Without RMA and atomics, MPIs do all their work with messages.
constexpr std::uint64_t capabilities = FI_TAGGED | FI_MSG | FI_SEND | FI_RECV | FI_DIRECTED_RECV |
                                       FI_MULTI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM;
constexpr std::size_t queue_size = 65536;

/// Of the libfabric that has loaded the provider. It may be newer than the headers, and have larger structs.
template <class Function> Function* from_libfabric(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD), name));
}

void describe_queues(fi_info& info) {
  const auto describe = [](auto& queue) {
    queue.caps = capabilities;
    queue.op_flags = FI_COMPLETION;
    queue.msg_order = FI_ORDER_SAS;
    queue.size = queue_size;
    queue.iov_limit = 1;
  };
  describe(*info.tx_attr);
  describe(*info.rx_attr);
  info.tx_attr->inject_size = inject_size;
  info.tx_attr->rma_iov_limit = 1;

  fi_ep_attr& endpoint = *info.ep_attr;
  endpoint.type = FI_EP_RDM;
  endpoint.max_msg_size = INT64_MAX;
  endpoint.mem_tag_format = UINT64_MAX;
  endpoint.tx_ctx_cnt = endpoint.rx_ctx_cnt = 1;
}

void describe_domain(fi_domain_attr& domain, const fi_domain_attr* wanted) {
  domain.name = strdup("twinrail");
  domain.caps = FI_LOCAL_COMM | FI_REMOTE_COMM;
  domain.threading =
      wanted != nullptr && wanted->threading != FI_THREAD_UNSPEC ? wanted->threading : FI_THREAD_SAFE;
  domain.av_type = wanted != nullptr && wanted->av_type != FI_AV_UNSPEC ? wanted->av_type : FI_AV_TABLE;
  domain.control_progress = domain.data_progress = FI_PROGRESS_MANUAL;
  domain.resource_mgmt = FI_RM_ENABLED;
  domain.mr_key_size = domain.cq_data_size = sizeof(std::uint64_t);
  domain.cq_cnt = domain.ep_cnt = domain.tx_ctx_cnt = domain.rx_ctx_cnt = 1;
  domain.max_ep_tx_ctx = domain.max_ep_rx_ctx = domain.mr_iov_limit = 1;
}

int get_info(std::uint32_t /*version*/, const char* /*node*/, const char* /*service*/,
             std::uint64_t /*flags*/, const fi_info* hints, fi_info** offer) {
  const bool is_unfit =
      hints != nullptr && ((hints->caps & ~capabilities) != 0 ||
                           (hints->ep_attr != nullptr && hints->ep_attr->type != FI_EP_UNSPEC &&
                            hints->ep_attr->type != FI_EP_RDM));
  Rank* rank = Rank::find();
  if (is_unfit || rank == nullptr) return -FI_ENODATA;
  if (rank->stage() == Stage::before_init)
    rank->end("opened libfabric outside MPI_Init; twinrail does not serve MPI sessions, or an MPI that is "
              "linked statically");

  fi_info& info = *(*offer = from_libfabric<decltype(fi_dupinfo)>("fi_dupinfo")(nullptr));
  info.caps = capabilities;
  info.fabric_attr->name = strdup("twinrail");
  describe_queues(info);
  describe_domain(*info.domain_attr, hints != nullptr ? hints->domain_attr : nullptr);
  return 0;
}

} // namespace
} // namespace twinrail::mpi

extern "C" [[gnu::visibility("default")]] fi_provider* fi_prov_ini() {
  using namespace twinrail::mpi;
  // libfabric passes over a provider that claims an older version than the MPI asks for.
  static fi_provider provider{.version = FI_VERSION(1, 0),
                              .fi_version = from_libfabric<decltype(fi_version)>("fi_version")(),
                              .name = "twinrail",
                              .getinfo = get_info,
                              .fabric = open_fabric,
                              .cleanup = [] {}};
  return &provider;
}

/// This one is preloaded over libfabric's. Where a rail needs other providers, MPICH would prefer one of
/// those.
extern "C" [[gnu::visibility("default")]] int fi_getinfo(std::uint32_t version, const char* node,
                                                         const char* service, std::uint64_t flags,
                                                         const fi_info* hints, fi_info** info) {
  using namespace twinrail::mpi;
  static const auto real = from_libfabric<decltype(fi_getinfo)>("fi_getinfo");
  if (Rank::known() == nullptr || !Rank::known()->is_mpi_starting())
    return real(version, node, service, flags, hints, info);

  const std::unique_ptr<fi_info, decltype(&fi_freeinfo)> only_ours(
      from_libfabric<decltype(fi_dupinfo)>("fi_dupinfo")(hints),
      from_libfabric<decltype(fi_freeinfo)>("fi_freeinfo"));
  if (only_ours->fabric_attr == nullptr) return real(version, node, service, flags, hints, info);
  std::free(std::exchange(only_ours->fabric_attr->prov_name, strdup("twinrail")));
  return real(version, node, service, flags, only_ours.get(), info);
}
