add_library(twinrail_test_main STATIC main.cpp)
target_include_directories(twinrail_test_main PUBLIC .)
target_compile_definitions(twinrail_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_NO_POSIX_SIGNALS)
# Compiling the tests takes longer than running them.
target_compile_options(twinrail_test_main PUBLIC -O0)
target_link_libraries(twinrail_test_main PUBLIC doctest::doctest)

add_library(twinrail_test_shell STATIC shell.cpp)
target_compile_definitions(twinrail_test_shell PUBLIC TWINRAIL_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  TWINRAIL_BINARY_DIR="${PROJECT_BINARY_DIR}" TWINRAIL_PROGRAM="$<TARGET_FILE:twinrail>")
target_link_libraries(twinrail_test_shell PUBLIC twinrail_test_main twinrail_reports fmt::fmt)

add_library(twinrail_test_support STATIC real_backends.cpp support.cpp)
target_link_libraries(twinrail_test_support PUBLIC twinrail_test_shell twinrail_cli)

add_executable(twinrail_other_version launch/other_version.cpp)
target_link_libraries(twinrail_other_version PRIVATE twinrail_backends)

add_executable(twinrail_core_tests
  core/credits_test.cpp core/matching_test.cpp core/messaging_test.cpp core/recovery_test.cpp
  core/scheduling_test.cpp core/test_network.cpp core/wire_test.cpp)
target_link_libraries(twinrail_core_tests PRIVATE twinrail_test_main twinrail_core)

add_executable(twinrail_tests
  models/faults_test.cpp models/flow_model_test.cpp models/loss_test.cpp models/queue_model_test.cpp
  backends/conformance_test.cpp backends/devices_test.cpp backends/ofi_test.cpp backends/shm_test.cpp
  launch/launch_test.cpp
  scenarios/allocation_test.cpp scenarios/calibrate_test.cpp scenarios/checker_test.cpp scenarios/configuration_test.cpp
  scenarios/examples_test.cpp scenarios/explore_test.cpp scenarios/format_test.cpp scenarios/outcome_test.cpp
  scenarios/pattern_test.cpp scenarios/replay_test.cpp scenarios/survival_test.cpp scenarios/workload_file_test.cpp
  reports/breakdown_test.cpp reports/perfetto_test.cpp reports/result_test.cpp reports/trace_test.cpp
  cli/cli_test.cpp cli/limits_test.cpp cli/report_test.cpp cli/sweep_test.cpp)
target_compile_definitions(twinrail_tests PRIVATE TWINRAIL_OTHER_VERSION="$<TARGET_FILE:twinrail_other_version>")
target_link_libraries(twinrail_tests PRIVATE twinrail_test_support pugixml::pugixml)

# These two have only what a user has: the public headers, the shared library and the programs.
add_executable(twinrail_library_tests library/application_test.cpp library/joining_test.cpp library/registry_test.cpp)
target_link_libraries(twinrail_library_tests PRIVATE twinrail_test_shell twinrail::twinrail)
add_executable(twinrail_repeated_runs library/repeated_runs.cpp)
target_link_libraries(twinrail_repeated_runs PRIVATE twinrail::twinrail)
add_executable(twinrail_user_tests users/manual_test.cpp users/package_test.cpp)
target_link_libraries(twinrail_user_tests PRIVATE twinrail_test_shell nlohmann_json::nlohmann_json)

# One ctest test for each test case.
include(doctest)
doctest_discover_tests(twinrail_core_tests)
doctest_discover_tests(twinrail_tests)
doctest_discover_tests(twinrail_library_tests)
doctest_discover_tests(twinrail_user_tests PROPERTIES RUN_SERIAL ON TIMEOUT 2400)

add_test(NAME "page: each kind of report in Chromium" COMMAND ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/page/report_test.cjs)
set_tests_properties("page: each kind of report in Chromium" PROPERTIES
  ENVIRONMENT "NODE_PATH=${npm_folder}/node_modules;TWINRAIL=$<TARGET_FILE:twinrail>")

# These need the guest, which boots once for each group and takes two cores.
add_executable(twinrail_lab_tests lab/sctp_test.cpp lab/verbs_test.cpp)
target_link_libraries(twinrail_lab_tests PRIVATE twinrail_test_support)
function(twinrail_lab_test name)
  add_test(NAME "lab: ${name}" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/lab/boot $<TARGET_FILE:twinrail_lab_tests> --duration ${ARGN}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  set_tests_properties("lab: ${name}" PROPERTIES RUN_SERIAL ON TIMEOUT 1800)
endfunction()
twinrail_lab_test(conformance --test-case=conformance:*)
twinrail_lab_test(scenarios --test-case-exclude=conformance:*)

add_subdirectory(bench)
add_subdirectory(fuzz)
