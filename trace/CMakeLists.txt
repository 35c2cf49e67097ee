twinrail_library(trace)
target_link_libraries(twinrail_trace PUBLIC twinrail_core PRIVATE nlohmann_json::nlohmann_json fmt::fmt PkgConfig::zstd)
twinrail_path(hot trace recorder)
twinrail_path(cold trace block)
