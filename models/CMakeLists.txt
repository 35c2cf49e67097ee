twinrail_library(models
  connection.cpp fault_injector.cpp faulty_rail.cpp flow_network.cpp frame_costs.cpp node_layout.cpp
  packet_loss.cpp platform.cpp queue_network.cpp rail_model.cpp sim_rail.cpp simgrid_zones.cpp)
target_link_libraries(twinrail_models PUBLIC twinrail_core PRIVATE PkgConfig::simgrid PkgConfig::hwloc fmt::fmt Boost::headers)
twinrail_hot_path(connection.cpp flow_network.cpp queue_network.cpp sim_rail.cpp)
