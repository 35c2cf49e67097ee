add_executable(twinrail_one_thread EXCLUDE_FROM_ALL one_thread.cpp)
target_link_libraries(twinrail_one_thread PRIVATE twinrail_runtime)

add_executable(twinrail_bench EXCLUDE_FROM_ALL
  bench.cpp distance.cpp fabric.cpp instructions.cpp measure.cpp scale.cpp shared_memory.cpp simulation.cpp traces.cpp)
add_dependencies(twinrail_bench twinrail twinrail_one_thread)
target_link_libraries(twinrail_bench PRIVATE twinrail_reports CLI11::CLI11 fmt::fmt)
target_compile_definitions(twinrail_bench PRIVATE
  TWINRAIL_PROGRAM="$<TARGET_FILE:twinrail>"
  TWINRAIL_ONE_THREAD="$<TARGET_FILE:twinrail_one_thread>"
  TWINRAIL_PEER_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}/peers"
  TWINRAIL_SCRATCH="${CMAKE_CURRENT_BINARY_DIR}/scratch")
