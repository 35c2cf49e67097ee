twinrail_library(core)
target_link_libraries(twinrail_core PUBLIC twinrail_headers PRIVATE PkgConfig::isal)
target_compile_options(twinrail_core PRIVATE ${hot_path_options})
