twinrail_library(cli EXCLUDE "^(library|main)[.]cpp")
target_link_libraries(twinrail_cli
  PUBLIC twinrail_studies
  PRIVATE CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json Boost::headers)
target_compile_options(twinrail_cli PRIVATE ${cold_path_options})

add_library(twinrail_shared SHARED library.cpp)
add_library(twinrail::twinrail ALIAS twinrail_shared)
target_link_libraries(twinrail_shared PUBLIC twinrail_headers PRIVATE twinrail_cli fmt::fmt)
# The linker keeps the first copy of each template that it sees, so the optimised code goes before the cold code.
foreach(part scenarios trace reports runtime models backends)
  target_sources(twinrail_shared PRIVATE $<TARGET_OBJECTS:twinrail_${part}>)
endforeach()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(twinrail_shared PRIVATE LINKER:--version-script=${exports})
set_target_properties(twinrail_shared PROPERTIES OUTPUT_NAME twinrail EXPORT_NAME twinrail LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# It loads libfabric by name.
set_target_properties(twinrail_shared PROPERTIES BUILD_RPATH "${fabric_search_path}" INSTALL_RPATH "${fabric_search_path}")

add_executable(twinrail main.cpp)
target_link_libraries(twinrail PRIVATE twinrail::twinrail)
set_target_properties(twinrail PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
