add_executable(twinrail_tests
  main.cpp support.cpp
  core/credits_test.cpp core/matching_test.cpp core/messaging_test.cpp core/recovery_test.cpp
  core/scheduling_test.cpp core/test_network.cpp core/wire_test.cpp
  models/faults_test.cpp models/flow_model_test.cpp
  backends/shm_test.cpp
  scenarios/checker_test.cpp scenarios/examples_test.cpp scenarios/explore_test.cpp scenarios/format_test.cpp
  scenarios/outcome_test.cpp scenarios/survival_test.cpp
  reports/result_test.cpp
  cli/cli_test.cpp)
target_include_directories(twinrail_tests PRIVATE .)
target_compile_definitions(twinrail_tests PRIVATE
  TWINRAIL_SOURCE_DIR="${PROJECT_SOURCE_DIR}" DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_NO_POSIX_SIGNALS)
# Compiling the tests takes longer than running them.
target_compile_options(twinrail_tests PRIVATE -O0)
target_link_libraries(twinrail_tests PRIVATE
  doctest::doctest twinrail_cli twinrail_scenarios twinrail_backends fmt::fmt)

# One ctest test for each test case.
include(doctest)
doctest_discover_tests(twinrail_tests)

add_subdirectory(bench)
add_subdirectory(fuzz)
