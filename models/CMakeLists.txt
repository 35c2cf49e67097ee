twinrail_library(models
  rail/sim_connection.cpp faults/fault_injector.cpp faults/faulty_rail.cpp simgrid/flow_network.cpp network/frame_costs.cpp network/node_layout.cpp
  rail/packet_loss.cpp simgrid/platform.cpp network/queue_network.cpp network/rail_model.cpp rail/sim_rail.cpp simgrid/zones.cpp)
target_link_libraries(twinrail_models PUBLIC twinrail_core PRIVATE PkgConfig::simgrid PkgConfig::hwloc fmt::fmt Boost::headers)
twinrail_hot_path(rail/sim_connection.cpp simgrid/flow_network.cpp network/queue_network.cpp rail/sim_rail.cpp)
