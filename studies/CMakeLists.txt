twinrail_library(studies)
target_link_libraries(twinrail_studies PUBLIC twinrail_runtime PRIVATE nlohmann_json::nlohmann_json fmt::fmt)
target_compile_options(twinrail_studies PRIVATE ${cold_path_options})
