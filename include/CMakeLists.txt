configure_file(twinrail/version.hpp.in twinrail/version.hpp)
file(GLOB headers CONFIGURE_DEPENDS twinrail/*.hpp)

add_library(twinrail_headers INTERFACE)
add_library(twinrail::headers ALIAS twinrail_headers)
target_sources(twinrail_headers INTERFACE FILE_SET HEADERS
  BASE_DIRS ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}
  FILES ${headers} ${CMAKE_CURRENT_BINARY_DIR}/twinrail/version.hpp)
target_compile_features(twinrail_headers INTERFACE cxx_std_20)
set_target_properties(twinrail_headers PROPERTIES EXPORT_NAME headers)
