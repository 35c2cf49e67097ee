#include "models/simgrid/path_zone.hpp"

#include "models/simgrid/versions.hpp"

namespace twinrail::models {

PathZone::PathZone(const NetZoneImpl& root) : NetZoneImpl("twinrail paths") {
  set_network_model(root.get_network_model());
  set_cpu_pm_model(root.get_cpu_pm_model());
  set_cpu_vm_model(root.get_cpu_vm_model());
  set_disk_model(root.get_disk_model());
  set_host_model(root.get_host_model());
  hosts_ = {any_simgrid::add_host(*get_iface(), "twinrail sender")->seal(),
            any_simgrid::add_host(*get_iface(), "twinrail receiver")->seal()};
}

std::pair<simgrid::s4u::Host*, simgrid::s4u::Host*> PathZone::lay(Links links) {
  for (NetworkLink* link : route_ = links) {
    if (link->in_simgrid == nullptr)
      link->in_simgrid =
          any_simgrid::add_link(*get_iface(), std::to_string(links_made_++), link->speed())->seal();
  }
  return hosts_;
}

void PathZone::get_local_route(const simgrid::kernel::routing::NetPoint* /*from*/,
                               const simgrid::kernel::routing::NetPoint* /*to*/,
                               simgrid::kernel::routing::Route* route, double* /*latency*/) {
  for (const NetworkLink* link : route_) route->link_list_.push_back(link->in_simgrid->get_impl());
}

} // namespace twinrail::models
