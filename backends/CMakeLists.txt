twinrail_library(backends
  child_process.cpp job_board.cpp placement.cpp shared_memory.cpp shm/exposure.cpp shm/segment.cpp shm/shm_rail.cpp)
target_link_libraries(twinrail_backends PUBLIC twinrail_core PRIVATE PkgConfig::hwloc fmt::fmt)
twinrail_hot_path(shm/shm_rail.cpp)
