twinrail_library(models
  connection.cpp fault_injector.cpp faulty_rail.cpp flow_network.cpp packet_loss.cpp rail_model.cpp sim_rail.cpp simgrid_platform.cpp)
target_link_libraries(twinrail_models PUBLIC twinrail_core PRIVATE PkgConfig::simgrid fmt::fmt)
