twinrail_library(reports)
target_link_libraries(twinrail_reports
  PUBLIC twinrail_trace
  PRIVATE nlohmann_json::nlohmann_json fmt::fmt pugixml::pugixml Boost::headers)
twinrail_path(cold reports "^[a-z_]+[.]cpp|verdicts")

if(NOT report_page)
  set(report_page ${CMAKE_CURRENT_BINARY_DIR}/report.html)
  file(GLOB page_sources CONFIGURE_DEPENDS page/*.*js page/*.css page/*.html)
  add_custom_command(OUTPUT ${report_page} DEPENDS twinrail_npm ${page_sources} ${npm_lists}
    COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${npm_folder}/node_modules ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/page/bundle.cjs ${report_page}
    COMMENT "Bundling the report's page" VERBATIM)
endif()
set_source_files_properties(page/page.cpp PROPERTIES OBJECT_DEPENDS ${report_page} COMPILE_DEFINITIONS TWINRAIL_PAGE="${report_page}")
