twinrail_library(cli
  accuracy_commands.cpp batch.cpp cli.cpp doctor_command.cpp explore_command.cpp output_folder.cpp params_command.cpp
  progress_line.cpp recording.cpp report_command.cpp run_command.cpp sweep_command.cpp trace_commands.cpp)
target_link_libraries(twinrail_cli
  PUBLIC twinrail_scenarios
  PRIVATE CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json Boost::headers)
