twinrail_library(scenarios)
target_link_libraries(twinrail_scenarios
  PUBLIC twinrail_models twinrail_backends twinrail_reports
  PRIVATE nlohmann_json::nlohmann_json fmt::fmt pugixml::pugixml)
twinrail_path(hot scenarios workloads/patterns)
twinrail_path(cold scenarios "format/|catalog|expectation|quantity|json_text")
