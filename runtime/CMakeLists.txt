twinrail_library(runtime)
target_link_libraries(twinrail_runtime PUBLIC twinrail_scenarios PRIVATE nlohmann_json::nlohmann_json fmt::fmt Boost::context ${CMAKE_DL_LIBS})
twinrail_path(hot runtime "(checker|session|/runner|workload_runner|real_rank|simulation|messenger|program_runner|real_process)[.]cpp")
twinrail_path(cold runtime "launch/|control/|mpirun/|rank_agent|real_job|rank_info|host/job|memory_need|handshake|_result|stored_trace|supervisor|simulation_process|simulated_fabrics")
