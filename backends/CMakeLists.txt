twinrail_library(backends
  child_process.cpp devices.cpp doorbell.cpp ip_address.cpp job_board.cpp launcher.cpp network_rail.cpp networks.cpp
  own_rail.cpp placement.cpp real_rail.cpp shared_memory.cpp text_socket.cpp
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
  verbs/mailbox.cpp verbs/memory.cpp verbs/port.cpp verbs/queue_pair.cpp verbs/queues.cpp verbs/switchboard.cpp
  verbs/verbs_rail.cpp)
twinrail_part(SCTP PkgConfig::sctp sctp/sctp_rail.cpp sctp/socket.cpp)
twinrail_part(OFI libfabric_headers ofi/library.cpp ofi/nic.cpp ofi/ofi_rail.cpp)
twinrail_part(PMIX PkgConfig::pmix pmix_launcher.cpp)
