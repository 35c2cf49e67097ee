#pragma once

// All that differs between SimGrid 3.32 and 4.x.

#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Link.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <simgrid/version.h>

namespace twinrail::models::any_simgrid {

namespace sg = simgrid::s4u;

#if SIMGRID_VERSION >= 33400
inline constexpr const char* picosecond_precision = "--cfg=precision/timing:1e-12";
template <class Resource> void on_turned_on_or_off(const auto& callback) { Resource::on_onoff_cb(callback); }
#else
inline constexpr const char* picosecond_precision = "--cfg=surf/precision:1e-12";
template <class Resource> void on_turned_on_or_off(const auto& callback) {
  Resource::on_state_change_cb(callback);
}
#endif

#if SIMGRID_VERSION >= 40000

inline sg::NetZone& root_zone(const sg::Engine& engine) { return *engine.get_netzone_root(); }
inline sg::Host* add_host(sg::NetZone& zone, const std::string& name) { return zone.add_host(name, 1e9); }
inline sg::Link* add_link(sg::NetZone& zone, const std::string& name, double bandwidth) {
  return zone.add_link(name, bandwidth);
}

#else

// The last of the 3.x releases deprecate some of these, and still have them.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/// The first zone that is made becomes the root, and gets the models.
inline sg::NetZone& root_zone(const sg::Engine& engine) {
  return engine.get_netzone_root() != nullptr ? *engine.get_netzone_root()
                                              : *sg::create_full_zone("twinrail");
}
inline sg::Host* add_host(sg::NetZone& zone, const std::string& name) { return zone.create_host(name, 1e9); }
inline sg::Link* add_link(sg::NetZone& zone, const std::string& name, double bandwidth) {
  return zone.create_link(name, bandwidth);
}

#pragma GCC diagnostic pop
#endif

} // namespace twinrail::models::any_simgrid
