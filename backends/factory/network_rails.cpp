#include "backends/factory/network_rails.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/core.h>

#include "backends/transport/transport_rail.hpp"
#include "backends/udp/udp_rail.hpp"
#include "twinrail/errors.hpp"

#ifdef TWINRAIL_VERBS
#include "backends/verbs/verbs_rail.hpp"
#endif
#ifdef TWINRAIL_SCTP
#include "backends/sctp/sctp_rail.hpp"
#endif
#ifdef TWINRAIL_OFI
#include "backends/ofi/ofi_rail.hpp"
#endif

namespace twinrail::backends {
namespace {

struct Network {
  std::vector<Device> (*list_devices)(const RailSettings&);
  std::unique_ptr<RealRail> (*open)(const JobBoard&, RailConfig);
};

template <class Rail> Network network_of() {
  return {Rail::list_devices, [](const JobBoard& board, RailConfig config) -> std::unique_ptr<RealRail> {
            return std::make_unique<Rail>(board, std::move(config));
          }};
}

Network network_of(RailKind kind) {
  if (kind.is_own()) return network_of<TransportRail>();
  if (kind == RailKind::udp) return network_of<udp::UdpRail>();
#ifdef TWINRAIL_VERBS
  if (kind == RailKind::verbs) return network_of<verbs::VerbsRail>();
#endif
#ifdef TWINRAIL_SCTP
  if (kind == RailKind::sctp) return network_of<sctp::SctpRail>();
#endif
#ifdef TWINRAIL_OFI
  if (kind == RailKind::ofi) return network_of<ofi::OfiRail>();
#endif

  throw Unavailable(fmt::format("{} was left out of this build; configure it with -DTWINRAIL_{}=ON",
                                name_of(kind), boost::to_upper_copy(name_of(kind))));
}

} // namespace

std::vector<Device> list_devices(RailKind kind, const RailSettings& settings) {
  return network_of(kind).list_devices(settings);
}

std::unique_ptr<RealRail> open_network_rail(RailKind kind, const JobBoard& board, RailConfig config) {
  if (config.devices.size() > 1 && kind != RailKind::sctp)
    throw Unavailable("only sctp takes a list of devices; give each device a rail of its own");
  return network_of(kind).open(board, std::move(config));
}

} // namespace twinrail::backends
