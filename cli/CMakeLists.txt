twinrail_library(cli
  accuracy_commands.cpp batch.cpp cli.cpp doctor_command.cpp explore_command.cpp output_folder.cpp params_command.cpp progress_line.cpp
  recording.cpp report_command.cpp run_command.cpp sweep_command.cpp trace_commands.cpp)
target_link_libraries(twinrail_cli PRIVATE twinrail_scenarios twinrail_reports CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
target_compile_definitions(twinrail_cli PRIVATE TWINRAIL_VERSION="${PROJECT_VERSION}")

add_executable(twinrail main.cpp)
target_link_libraries(twinrail PRIVATE twinrail_cli)
set_target_properties(twinrail PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
