#include "backends/verbs/device_port.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <bit>
#include <utility>

#include "backends/posix/limits.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::backends::verbs {
namespace {

using Context = Handle<ibv_context, ibv_close_device>;
using Adapters = Handle<ibv_device*, ibv_free_device_list>;

constexpr std::array<std::string_view, 3> gid_type_names{"InfiniBand", "RoCE v1", "RoCE v2"};

/// A device, and what it takes to open it.
struct Candidate {
  Device device;
  ibv_device* adapter = nullptr;
  std::uint8_t port = 0;
  ibv_gid_entry gid{};
};

Adapters find_adapters() {
  Adapters adapters(ibv_get_device_list(nullptr));
  if (adapters && *adapters != nullptr) return adapters;
  throw Unavailable(
      "there is no RDMA device; load the adapter's driver and install ibverbs-providers, or make a "
      "software one with `rdma link add rxe0 type rxe netdev INTERFACE`");
}

std::vector<ibv_gid_entry> gids_of(ibv_context* context, std::uint8_t port, int table_size) {
  std::vector<ibv_gid_entry> gids;
  for (int index = 0; index < table_size; ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(context, port, static_cast<std::uint32_t>(index), &entry, 0) == 0)
      gids.push_back(entry);
  }
  return gids;
}

IpAddress address_of(const ibv_gid_entry& entry) { return std::bit_cast<IpAddress>(entry.gid); }

/// In bytes a second. Each field has one bit set, which stands for an entry of its table.
double rate_of(const ibv_port_attr& port) {
  constexpr std::array<double, 9> lanes{1, 4, 8, 12, 2};
  // Ethernet's 10 Gb/s is reported as QDR, which on InfiniBand loses a fifth to its coding.
  const double qdr = port.link_layer == IBV_LINK_LAYER_ETHERNET ? 10 : 8;
  const std::array<double, 9> gigabits_in_lane{2, 4, qdr, 10, 14, 25, 50, 100};
  return lanes[static_cast<std::size_t>(std::countr_zero(port.active_width))] *
         gigabits_in_lane[static_cast<std::size_t>(std::countr_zero(port.active_speed))] * 1e9 / 8;
}

void add_port(ibv_context* context, std::uint8_t port, const VerbsSettings& settings,
              std::vector<Candidate>& candidates) {
  const std::string name = fmt::format("{}:{}", ibv_get_device_name(context->device), port);
  const auto add_unusable = [&](std::string problem) {
    candidates.push_back({{.name = name, .problem = std::move(problem)}});
  };
  ibv_port_attr attributes{};
  ibv_query_port(context, port, &attributes);
  if (attributes.state != IBV_PORT_ACTIVE) {
    return add_unusable(fmt::format("is {}; {}", ibv_port_state_str(attributes.state),
                                    attributes.state == IBV_PORT_DOWN
                                        ? "check its cable, and that its interface is up"
                                        : "start a subnet manager, such as opensm"));
  }

  std::vector<ibv_gid_entry> gids = gids_of(context, port, attributes.gid_tbl_len);
  if (settings.gid_index)
    std::erase_if(gids, [&](const ibv_gid_entry& gid) { return gid.gid_index != *settings.gid_index; });
  if (gids.empty()) {
    return add_unusable(
        settings.gid_index
            ? fmt::format(
                  "has no GID {}; set verbs.gid_index to \"auto\", or to one that `ibv_devinfo -v` lists",
                  *settings.gid_index)
            : "has no GID; give its interface an IP address");
  }
  // RoCE v1 cannot cross a router. On InfiniBand nothing here differs, so the port's own GID stays first.
  const auto rank = [](const ibv_gid_entry& gid) {
    return gid.gid_type == IBV_GID_TYPE_IB
               ? std::pair(false, 0)
               : std::pair(gid.gid_type == IBV_GID_TYPE_ROCE_V1, address_of(gid).preference());
  };
  std::stable_sort(gids.begin(), gids.end(), [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  for (const ibv_gid_entry& gid : gids) {
    const std::string detail = fmt::format("{}, GID {}", gid_type_names.at(gid.gid_type), gid.gid_index);
    const bool is_link_only = gid.gid_type != IBV_GID_TYPE_IB && address_of(gid).is_link_local();
    candidates.push_back(
        {{name, address_of(gid), detail, "", rate_of(attributes), is_link_only}, context->device, port, gid});
  }
}

std::vector<Candidate> list_candidates(const Adapters& adapters, const VerbsSettings& settings) {
  std::vector<Candidate> candidates;
  for (ibv_device** adapter = adapters.get(); *adapter != nullptr; ++adapter) {
    Device whole{ibv_get_device_name(*adapter)};
    const Context context(ibv_open_device(*adapter));
    ibv_device_attr limits{};
    if (!context || ibv_query_device(context.get(), &limits) != 0) {
      whole.problem = fmt::format("cannot be opened ({}); check the permissions in /dev/infiniband",
                                  std::strerror(errno));
    } else if ((*adapter)->transport_type != IBV_TRANSPORT_IB) {
      whole.problem = "is neither InfiniBand nor RoCE; use it through the ofi backend";
    }
    if (!whole.problem.empty()) {
      candidates.push_back({whole});
      continue;
    }
    for (std::uint8_t port = 1; port <= limits.phys_port_cnt; ++port)
      add_port(context.get(), port, settings, candidates);
  }
  // By name, so that ports of equal rate pair up on every node.
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const auto& a, const auto& b) { return a.device.name < b.device.name; });
  return candidates;
}

std::vector<Device> devices_of(const std::vector<Candidate>& candidates) {
  std::vector<Device> devices;
  devices.reserve(candidates.size());
  for (const Candidate& candidate : candidates) devices.push_back(candidate.device);
  return devices;
}

} // namespace

void throw_cannot(std::string_view what) {
  const int error = errno;
  const auto limit = locked_memory_limit();
  const bool is_limited = (error == ENOMEM || error == EPERM) && limit;
  throw Unavailable(fmt::format(
      "the adapter cannot {} ({}); {}lower receive_credits, eager_limit or fragment_size", what,
      std::strerror(error),
      is_limited
          ? fmt::format("raise the locked-memory limit from {} KiB (ulimit -l unlimited), ", *limit / 1024)
          : ""));
}

std::string PortAddress::network() const {
  const std::string_view name = gid_type_names.at(gid_type);
  return gid_type == IBV_GID_TYPE_ROCE_V2 ? fmt::format("{} over IPv{}", name, gid.is_v4() ? 4 : 6)
                                          : std::string(name);
}

void never_block_on(int descriptor) { fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK); }

std::vector<Device> DevicePort::list_devices(const VerbsSettings& settings) {
  return devices_of(list_candidates(find_adapters(), settings));
}

DevicePort::DevicePort(const RailConfig& config) : settings_(config.settings.verbs) {
  const Adapters adapters = find_adapters();
  const std::vector<Candidate> candidates = list_candidates(adapters, config.settings.verbs);
  const Candidate& chosen =
      candidates[choose_device(devices_of(candidates), config.devices.front(), config.default_device)];
  device_ = chosen.device;
  number_ = chosen.port;
  gid_ = chosen.gid;
  context_.reset(made(ibv_open_device(chosen.adapter), "be opened"));
  domain_.reset(made(ibv_alloc_pd(context()), "make a protection domain"));
  ibv_query_device(context(), &limits_);
  ibv_query_port(context(), number_, &attributes_);
  if (settings_.pkey_index >= attributes_.pkey_tbl_len)
    throw Unavailable(fmt::format("{} has {} partition keys; lower verbs.pkey_index", device_.name,
                                  attributes_.pkey_tbl_len));
  never_block_on(context_->async_fd);
}

PortAddress DevicePort::address() const {
  constexpr int most_reads = 16;
  return {
      address_of(gid_), attributes_.lid, static_cast<std::uint8_t>(attributes_.active_mtu),
      static_cast<std::uint8_t>(std::min({limits_.max_qp_rd_atom, limits_.max_qp_init_rd_atom, most_reads})),
      gid_.gid_type};
}

ibv_ah_attr DevicePort::path_to(const PortAddress& peer) const {
  ibv_ah_attr path{.dlid = peer.lid, .sl = settings_.service_level, .port_num = number_};
  const auto gid = std::bit_cast<ibv_gid>(peer.gid);
  // Within one InfiniBand subnet, the LID is enough.
  if (gid_.gid_type == IBV_GID_TYPE_IB && (attributes_.flags & IBV_QPF_GRH_REQUIRED) == 0 &&
      gid.global.subnet_prefix == gid_.gid.global.subnet_prefix)
    return path;
  path.is_global = 1;
  path.grh = {.dgid = gid,
              .sgid_index = static_cast<std::uint8_t>(gid_.gid_index),
              .hop_limit = UINT8_MAX,
              .traffic_class = settings_.traffic_class};
  return path;
}

bool DevicePort::has_gone_down() {
  read_events();
  return std::exchange(has_gone_down_, false);
}

void DevicePort::read_events() {
  for (ibv_async_event event{}; ibv_get_async_event(context(), &event) == 0;) {
    const ibv_event_type type = event.event_type;
    const bool is_ours = event.element.port_num == number_;
    ibv_ack_async_event(&event);
    if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR ||
        (type == IBV_EVENT_PORT_ERR && is_ours)) {
      is_up_ = false;
      has_gone_down_ = true;
    } else if ((type == IBV_EVENT_PORT_ACTIVE || type == IBV_EVENT_GID_CHANGE) && is_ours) {
      is_up_ = is_up_ || type == IBV_EVENT_PORT_ACTIVE;
      find_gid_again();
    }
  }
}

/// A RoCE port that comes back may have put its GIDs in another order.
void DevicePort::find_gid_again() {
  for (const ibv_gid_entry& gid : gids_of(context(), number_, attributes_.gid_tbl_len)) {
    if (gid.gid_type == gid_.gid_type && address_of(gid).bytes == address_of(gid_).bytes) gid_ = gid;
  }
}

} // namespace twinrail::backends::verbs
