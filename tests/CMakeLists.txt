add_library(twinrail_test_main STATIC support/main.cpp)
target_include_directories(twinrail_test_main PUBLIC support)
target_compile_definitions(twinrail_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_NO_POSIX_SIGNALS)
# Compiling the tests takes longer than running them.
target_compile_options(twinrail_test_main PUBLIC -O0)
target_link_libraries(twinrail_test_main PUBLIC doctest::doctest)

add_library(twinrail_test_shell STATIC support/shell.cpp)
target_compile_definitions(twinrail_test_shell PUBLIC TWINRAIL_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  TWINRAIL_BINARY_DIR="${PROJECT_BINARY_DIR}" TWINRAIL_PROGRAM="$<TARGET_FILE:twinrail>")
target_link_libraries(twinrail_test_shell PUBLIC twinrail_test_main twinrail_reports fmt::fmt)

add_library(twinrail_test_support STATIC support/real_backends.cpp support/support.cpp)
target_link_libraries(twinrail_test_support PUBLIC twinrail_test_shell twinrail_cli)

add_executable(twinrail_other_version runtime/launchers/other_version.cpp)
target_link_libraries(twinrail_other_version PRIVATE twinrail_backends)

add_library(twinrail_corrupting_rail MODULE runtime/launchers/corrupting_rail.cpp)
target_link_libraries(twinrail_corrupting_rail PRIVATE twinrail::headers)

add_executable(twinrail_flow_oracle models/oracle/flow_oracle.cpp)
target_link_libraries(twinrail_flow_oracle PRIVATE PkgConfig::simgrid)

file(GLOB core_tests CONFIGURE_DEPENDS core/*.cpp)
add_executable(twinrail_core_tests ${core_tests})
target_link_libraries(twinrail_core_tests PRIVATE twinrail_test_main twinrail_core)

# These have only what a user has: the public headers and the shared library.
set(library_tests runtime/application_test.cpp runtime/joining_test.cpp runtime/nonblocking_test.cpp
  scenarios/policy_test.cpp scenarios/registry_test.cpp)
add_executable(twinrail_library_tests ${library_tests})
target_link_libraries(twinrail_library_tests PRIVATE twinrail_test_shell twinrail::twinrail)
add_executable(twinrail_repeated_runs runtime/launchers/repeated_runs.cpp)
target_link_libraries(twinrail_repeated_runs PRIVATE twinrail::twinrail)

# These need the guest.
set(lab_tests backends/sctp_test.cpp backends/verbs_memory_test.cpp backends/verbs_test.cpp)
add_executable(twinrail_lab_tests ${lab_tests})
target_link_libraries(twinrail_lab_tests PRIVATE twinrail_test_support)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  models/*.cpp backends/*.cpp trace/*.cpp reports/*.cpp scenarios/*.cpp runtime/*.cpp studies/*.cpp cli/*.cpp
  versions/*.cpp)
list(REMOVE_ITEM tests ${library_tests} ${lab_tests})
add_executable(twinrail_tests ${tests})
target_compile_definitions(twinrail_tests PRIVATE TWINRAIL_OTHER_VERSION="$<TARGET_FILE:twinrail_other_version>"
  TWINRAIL_CORRUPTING_RAIL="$<TARGET_FILE:twinrail_corrupting_rail>" TWINRAIL_FLOW_ORACLE="$<TARGET_FILE:twinrail_flow_oracle>")
target_link_libraries(twinrail_tests PRIVATE twinrail_test_support pugixml::pugixml)

file(GLOB user_tests CONFIGURE_DEPENDS users/*.cpp)
add_executable(twinrail_user_tests ${user_tests})
target_link_libraries(twinrail_user_tests PRIVATE twinrail_test_shell nlohmann_json::nlohmann_json)

file(GLOB mpi_tests CONFIGURE_DEPENDS mpi/*.cpp)
add_executable(twinrail_mpi_tests ${mpi_tests})
target_link_libraries(twinrail_mpi_tests PRIVATE twinrail_test_shell nlohmann_json::nlohmann_json)

# One ctest test for each test case.
include(doctest)
doctest_discover_tests(twinrail_core_tests)
doctest_discover_tests(twinrail_tests)
doctest_discover_tests(twinrail_library_tests)
doctest_discover_tests(twinrail_mpi_tests)
doctest_discover_tests(twinrail_user_tests PROPERTIES RUN_SERIAL ON TIMEOUT 2400)

add_test(NAME "page: each kind of report in Chromium" COMMAND ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/reports/page_test.cjs)
set_tests_properties("page: each kind of report in Chromium" PROPERTIES
  ENVIRONMENT "NODE_PATH=${npm_folder}/node_modules;TWINRAIL=$<TARGET_FILE:twinrail>")

# The guest boots once for each group, and takes both cores.
function(twinrail_lab_test name)
  add_test(NAME "lab: ${name}" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/lab/boot $<TARGET_FILE:twinrail_lab_tests> --duration ${ARGN}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  set_tests_properties("lab: ${name}" PROPERTIES RUN_SERIAL ON TIMEOUT 1800)
endfunction()
twinrail_lab_test("verbs and SCTP in brief" --test-suite=brief)
twinrail_lab_test("the rest" --test-suite-exclude=brief)

add_subdirectory(bench)
add_subdirectory(fuzz)
