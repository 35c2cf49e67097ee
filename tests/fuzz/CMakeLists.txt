# Only the "fuzz" preset, which uses Clang, can link these. They are declared everywhere so that they are linted.
foreach(subject endpoint files trace)
  add_executable(twinrail_fuzz_${subject} EXCLUDE_FROM_ALL ${subject}_fuzz.cpp)
  target_link_options(twinrail_fuzz_${subject} PRIVATE -fsanitize=fuzzer)
endforeach()
target_link_libraries(twinrail_fuzz_endpoint PRIVATE twinrail_core)
target_link_libraries(twinrail_fuzz_trace PRIVATE twinrail_studies)
target_link_libraries(twinrail_fuzz_files PRIVATE twinrail_studies)
