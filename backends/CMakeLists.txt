twinrail_library(backends
  posix/child_process.cpp host/devices.cpp posix/doorbell.cpp posix/ip_address.cpp launch/job_board.cpp launch/launcher.cpp rail/network_rail.cpp factory/network_rails.cpp
  transport/transport_rail.cpp host/placement.cpp rail/real_rail.cpp posix/shared_memory.cpp posix/text_socket.cpp
  conformance/rig.cpp conformance/suite.cpp shm/exposure.cpp shm/segment.cpp shm/shm_rail.cpp)
target_link_libraries(twinrail_backends PUBLIC twinrail_core PRIVATE PkgConfig::hwloc fmt::fmt Boost::headers)
twinrail_hot_path(shm/shm_rail.cpp)

# A part that the option TWINRAIL_<name> can leave out.
function(twinrail_part name library)
  if(TWINRAIL_${name})
    target_sources(twinrail_backends PRIVATE ${ARGN})
    target_link_libraries(twinrail_backends PRIVATE ${library})
    target_compile_definitions(twinrail_backends PRIVATE TWINRAIL_${name})
  endif()
endfunction()

twinrail_part(VERBS PkgConfig::verbs
  verbs/ud_channel.cpp verbs/memory.cpp verbs/device_port.cpp verbs/queue_pair.cpp verbs/queues.cpp verbs/connection_manager.cpp
  verbs/verbs_rail.cpp)
twinrail_part(SCTP PkgConfig::sctp sctp/sctp_rail.cpp sctp/socket.cpp)
twinrail_part(OFI libfabric_headers ofi/library.cpp ofi/nic.cpp ofi/ofi_rail.cpp)
twinrail_part(PMIX PkgConfig::pmix launch/pmix_launcher.cpp)
