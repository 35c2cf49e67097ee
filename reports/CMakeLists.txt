twinrail_library(reports)
target_link_libraries(twinrail_reports
  PUBLIC twinrail_trace
  PRIVATE nlohmann_json::nlohmann_json fmt::fmt pugixml::pugixml Boost::headers)
twinrail_path(cold reports "^[a-z_]+[.]cpp|verdicts")

set(page ${CMAKE_CURRENT_BINARY_DIR}/report.html)
file(GLOB page_sources CONFIGURE_DEPENDS page/*.*js page/*.css page/*.html)
add_custom_command(OUTPUT ${page} DEPENDS twinrail_npm ${page_sources} ${npm_lists}
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${npm_folder}/node_modules ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/page/bundle.cjs ${page}
  COMMENT "Bundling the report's page" VERBATIM)
set_source_files_properties(page/page.cpp PROPERTIES OBJECT_DEPENDS ${page} COMPILE_DEFINITIONS TWINRAIL_PAGE="${page}")
