twinrail_library(reports
  calibration.cpp comparison.cpp files.cpp junit.cpp osu.cpp result.cpp statistics.cpp summary.cpp sweep.cpp
  sweep_tables.cpp units.cpp
  trace/block.cpp trace/describe.cpp trace/event.cpp trace/event_codec.cpp trace/listing.cpp trace/reader.cpp trace/story.cpp
  trace/verdicts.cpp)
target_link_libraries(twinrail_reports
  PUBLIC twinrail_core
  PRIVATE nlohmann_json::nlohmann_json fmt::fmt PkgConfig::zstd pugixml::pugixml Boost::headers)
