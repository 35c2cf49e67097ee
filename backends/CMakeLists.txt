twinrail_library(backends EXCLUDE "^(verbs|sctp|ofi)/|pmix")
target_link_libraries(twinrail_backends PUBLIC twinrail_core PRIVATE PkgConfig::hwloc fmt::fmt Boost::headers)

# A part that the option TWINRAIL_<name> can leave out.
function(twinrail_part name library files)
  if(TWINRAIL_${name})
    file(GLOB sources CONFIGURE_DEPENDS ${files})
    target_sources(twinrail_backends PRIVATE ${sources})
    target_link_libraries(twinrail_backends PRIVATE ${library})
    target_compile_definitions(twinrail_backends PRIVATE TWINRAIL_${name})
  endif()
endfunction()

twinrail_part(VERBS PkgConfig::verbs verbs/*.cpp)
twinrail_part(SCTP PkgConfig::sctp sctp/*.cpp)
twinrail_part(OFI libfabric_headers ofi/*.cpp)
twinrail_part(PMIX PkgConfig::pmix launch/pmix_launcher.cpp)

twinrail_path(hot backends shm_rail)
twinrail_path(cold backends "conformance/|factory/|host/|launcher|child_process|text_socket|ip_address|unmap_monitor")
