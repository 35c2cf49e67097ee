# Only the "fuzz" preset, which uses Clang, can link this. It is declared everywhere so that it is linted.
add_executable(twinrail_fuzz EXCLUDE_FROM_ALL endpoint_fuzz.cpp)
target_link_libraries(twinrail_fuzz PRIVATE twinrail_core)
target_link_options(twinrail_fuzz PRIVATE -fsanitize=fuzzer)
