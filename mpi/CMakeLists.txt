# All three lie in a folder beside the shared library, both here and where it is installed.
set(folder ${PROJECT_BINARY_DIR}/cli/twinrail-mpi)

# What is loaded into an MPI process has our headers and none of our libraries. It brings its own C++ library,
# since the program may need a newer one, and no sanitizer, since the program has none.
add_library(twinrail_in_mpi_process INTERFACE)
target_include_directories(twinrail_in_mpi_process INTERFACE
  ${PROJECT_BINARY_DIR}/parts/mpi $<TARGET_PROPERTY:twinrail_runtime,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(twinrail_in_mpi_process INTERFACE -fno-sanitize=all -fvisibility=hidden)
target_link_options(twinrail_in_mpi_process INTERFACE
  -fno-sanitize=all -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
target_link_libraries(twinrail_in_mpi_process INTERFACE twinrail_headers libfabric_headers)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/parts/mpi)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/parts/mpi/mpi SYMBOLIC)

# libfabric loads it as a provider, and the loader preloads it as the shim. Both get the same copy.
file(GLOB provider_sources CONFIGURE_DEPENDS rank/*.cpp provider/*.cpp shim/*.cpp)
add_library(twinrail_provider MODULE ${provider_sources})
target_link_libraries(twinrail_provider PRIVATE twinrail_in_mpi_process)
target_compile_options(twinrail_provider PRIVATE -ftls-model=initial-exec)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(twinrail_provider PRIVATE LINKER:--version-script=${exports})
set_target_properties(twinrail_provider PROPERTIES OUTPUT_NAME twinrail-fi LIBRARY_OUTPUT_DIRECTORY ${folder} LINK_DEPENDS ${exports})

add_executable(twinrail_trial programs/trial.cpp)
target_link_libraries(twinrail_trial PRIVATE twinrail_in_mpi_process)
set_target_properties(twinrail_trial PROPERTIES OUTPUT_NAME twinrail-trial RUNTIME_OUTPUT_DIRECTORY ${folder})

add_executable(twinrail_agent programs/agent.cpp)
target_link_libraries(twinrail_agent PRIVATE twinrail::twinrail)
set_target_properties(twinrail_agent PROPERTIES OUTPUT_NAME twinrail-agent RUNTIME_OUTPUT_DIRECTORY ${folder})

add_dependencies(twinrail twinrail_agent twinrail_provider twinrail_trial)
