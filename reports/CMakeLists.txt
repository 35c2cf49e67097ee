twinrail_library(reports
  calibration.cpp comparison.cpp files.cpp junit.cpp osu.cpp page.cpp result.cpp statistics.cpp summary.cpp sweep.cpp
  sweep_tables.cpp units.cpp
  trace/block.cpp trace/describe.cpp trace/event.cpp trace/event_codec.cpp trace/listing.cpp trace/reader.cpp trace/story.cpp
  trace/verdicts.cpp
  timeline/breakdown.cpp timeline/charts.cpp timeline/credit_watch.cpp timeline/diagram.cpp timeline/gauges.cpp
  timeline/governor.cpp timeline/history.cpp timeline/history_reader.cpp timeline/perfetto.cpp timeline/time_set.cpp)
target_link_libraries(twinrail_reports
  PUBLIC twinrail_core
  PRIVATE nlohmann_json::nlohmann_json fmt::fmt PkgConfig::zstd pugixml::pugixml Boost::headers)

set(page ${CMAKE_CURRENT_BINARY_DIR}/report.html)
file(GLOB page_sources CONFIGURE_DEPENDS page/*)
add_custom_command(OUTPUT ${page} DEPENDS twinrail_npm ${page_sources} ${npm_lists}
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${npm_folder}/node_modules ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/page/bundle.cjs ${page}
  COMMENT "Bundling the report's page" VERBATIM)
set_source_files_properties(page.cpp PROPERTIES OBJECT_DEPENDS ${page} COMPILE_DEFINITIONS TWINRAIL_PAGE="${page}")
