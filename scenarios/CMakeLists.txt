twinrail_library(scenarios
  catalog.cpp compare.cpp doctor.cpp expectation.cpp launch.cpp replay.cpp run.cpp scenario.cpp workload.cpp
  format/codec.cpp format/device_choice.cpp format/document.cpp format/expect_fields.cpp format/fault_fields.cpp
  format/json_text.cpp format/mca.cpp format/node_fields.cpp format/pattern_fields.cpp format/profile_fields.cpp
  format/protocol_fields.cpp format/quantity.cpp format/registered_names.cpp
  format/rail_fields.cpp format/scenario_fields.cpp format/script_fields.cpp format/text_file.cpp
  format/topology_fields.cpp format/transport_fields.cpp format/value_list.cpp format/workload_fields.cpp
  workloads/cast.cpp workloads/collectives.cpp workloads/goal.cpp workloads/goal_parser.cpp workloads/patterns.cpp
  workloads/random_traffic.cpp workloads/schedule.cpp workloads/size_distribution.cpp workloads/smpi.cpp
  workloads/smpi_parser.cpp
  run/checker.cpp run/diagnosis.cpp run/job.cpp run/laboratory.cpp run/latency.cpp run/launched_job.cpp
  run/memory_need.cpp run/message_memory.cpp run/payload_pattern.cpp run/player.cpp run/rank_faults.cpp run/rank_report.cpp
  run/real_rank.cpp run/recorder.cpp run/relay.cpp run/simulation.cpp run/simulation_process.cpp run/supervisor.cpp
  run/trace_file.cpp run/verdict.cpp
  application/communicator.cpp application/fiber.cpp application/process.cpp
  joining/connection.cpp joining/handshake.cpp joining/lobby.cpp
  explore/explore.cpp explore/reductions.cpp explore/shrink.cpp explore/variation.cpp
  calibrate/fit.cpp calibrate/osu_file.cpp calibrate/testbed.cpp
  report/hindsight.cpp report/report.cpp
  sweep/folder.cpp sweep/sweep.cpp
  replay/exact.cpp replay/stored_trace.cpp)
target_link_libraries(twinrail_scenarios
  PUBLIC twinrail_core twinrail_models twinrail_backends twinrail_reports
  PRIVATE nlohmann_json::nlohmann_json fmt::fmt pugixml::pugixml Boost::context)
twinrail_hot_path(workloads/patterns.cpp run/checker.cpp run/player.cpp run/real_rank.cpp run/simulation.cpp
  run/recorder.cpp)
