twinrail_library(studies)
target_link_libraries(twinrail_studies PUBLIC twinrail_runtime PRIVATE nlohmann_json::nlohmann_json fmt::fmt)
# The searches stay optimised.
twinrail_path(cold studies "^(analysis|calibrate|compare|doctor|explore|pool|replay|sweep)/|(exhaustive|tune)[.]cpp")
