twinrail_library(scenarios)
target_link_libraries(twinrail_scenarios
  PUBLIC twinrail_models twinrail_backends twinrail_reports
  PRIVATE nlohmann_json::nlohmann_json fmt::fmt pugixml::pugixml ${CMAKE_DL_LIBS})
twinrail_path(hot scenarios workloads/patterns)
# A long script is read by the format's general code and by script_fields, so those stay optimised.
twinrail_path(cold scenarios "format/[^s].*_fields|scenario_fields|mca|device_choice|registered_names|value_list|catalog|plugin|defaults")
