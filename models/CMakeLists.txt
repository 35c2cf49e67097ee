twinrail_library(models)
target_link_libraries(twinrail_models PUBLIC twinrail_core PRIVATE PkgConfig::simgrid PkgConfig::hwloc fmt::fmt Boost::headers
  pugixml::pugixml)
twinrail_path(hot models "sim_connection|sim_rail|flow_network|queue_network|/routes")
twinrail_path(cold models "platform_file|platform_routes|node_layout|pause_deadlock")
