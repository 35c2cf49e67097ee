twinrail_library(reports files.cpp result.cpp summary.cpp units.cpp)
target_link_libraries(twinrail_reports PUBLIC twinrail_core PRIVATE nlohmann_json::nlohmann_json fmt::fmt)
