// Nanoseconds for each message, beside MPI libraries.

#include "measure.hpp"

namespace twinrail::bench {

namespace {

Command two_pinned() { return {"-np", "2", "--bind-to", "core"}; }

Command open_mpi_4() {
  return Command{"mpirun.openmpi", "--allow-run-as-root", "--mca", "oob_tcp_if_include", "lo"} + two_pinned();
}

Contender mpi_peer(const std::string& name, const Command& launch) {
  return {name, [launch](const Case& work) { return std::stod(run(launch + arguments_of(work)).output); }};
}

std::vector<Contender> mpi_peers(const std::string& open_mpi_5) {
  std::vector<Contender> peers{
      mpi_peer("Open MPI 4", open_mpi_4() + Command{"--mca", "pml", "ob1", "--mca", "btl", "self,vader",
                                                    compile("open_mpi_4", "mpicc.openmpi", "mpi_p2p.c")}),
      mpi_peer("MPICH",
               Command{"mpirun.mpich", "-hosts", "localhost"} + two_pinned() +
                   Command{compile("mpich", "mpicc.mpich", "mpi_p2p.c", {"-Wno-stringop-overflow"})})};
  if (open_mpi_5.empty()) return peers;

  const std::string program = compile("open_mpi_5", "cc", "mpi_p2p.c",
                                      {"-I" + open_mpi_5 + "/include", "-L" + open_mpi_5 + "/lib", "-lmpi",
                                       "-Wl,-rpath," + open_mpi_5 + "/lib"});
  const Command launch = Command{open_mpi_5 + "/bin/mpirun", "--allow-run-as-root"} + two_pinned();
  peers.push_back(
      mpi_peer("Open MPI 5", launch + Command{"--mca", "pml", "ob1", "--mca", "btl", "self,sm", program}));
  peers.push_back(mpi_peer("Open MPI 5 on UCX",
                           launch + Command{"--mca", "pml", "ucx", "--mca", "pml_ucx_tls", "any", "--mca",
                                            "pml_ucx_devices", "any", "--mca", "btl", "self", program}));
  return peers;
}

Contender twinrail_on_shm(const std::string& name, bool reliability) {
  return {name, [reliability](const Case& work) {
            const Command settings{"payload=unchecked", fmt::format("protocol.reliability={}", reliability),
                                   fmt::format("workload.warmup={}", work.count / 10)};
            const auto result = reports::result_from_json(
                run(twinrail_run(work, settings) + Command{"--backend", "shm"}).output);
            return static_cast<double>(result.elapsed_ns) / static_cast<double>(result.messages.delivered);
          }};
}

/// The first `peers` contenders are the others' yardstick.
void compare(const std::vector<Contender>& contenders, std::ptrdiff_t peers, const std::vector<Case>& cases,
             int rounds) {
  for (const Case& work : cases) {
    for (const Distance& distance : medians_by_distance(contenders, work, rounds)) {
      const std::vector<double>& times = distance.medians;
      const double best_peer = *std::min_element(times.begin(), times.begin() + peers);
      fmt::print("\n{}, {} (a cache line in {:.0f} ns, at least {} runs each)\n", work.name(), distance.name,
                 distance.cache_line_ns, distance.fewest_runs);
      for (std::size_t i = 0; i < times.size(); ++i)
        fmt::print("  {:<28}{:>10.0f}{:>12.2f} x\n", contenders[i].name, times[i], times[i] / best_peer);
    }
  }
  fmt::print("\n");
}

} // namespace

void shared_memory(const std::vector<Case>& cases, int rounds, const std::string& open_mpi_5) {
  std::vector<Contender> contenders = mpi_peers(open_mpi_5);
  const auto peers = static_cast<std::ptrdiff_t>(contenders.size());
  contenders.push_back(twinrail_on_shm("twinrail, reliability off", false));
  contenders.push_back(twinrail_on_shm("twinrail", true));
  fmt::print("Shared memory: median ns a message, and its ratio to the best peer's (lower is better)\n");
  compare(contenders, peers, cases, rounds);
}

void mpi_provider(const std::vector<Case>& cases, int rounds) {
  const std::string program = compile("open_mpi_4", "mpicc.openmpi", "mpi_p2p.c");
  const std::string local = compile("open_mpi_4_local", "mpicc.openmpi", "mpi_p2p.c",
                                    {std::string(peer_sources) + "/one_node_fabric.c", "-rdynamic"});
  const Command on_libfabric =
      Command{"env", "FI_PROVIDER=shm"} + open_mpi_4() +
      Command{"--mca", "pml",   "cm",  "--mca", "mtl", "ofi", "--mca", "mtl_ofi_provider_include",
              "shm",   "--mca", "btl", "self",  local};
  const fs::path scenario = fs::path(scratch) / "program.json";
  reports::write_file(scenario, R"({"payload": "unchecked"})");
  const Command on_twinrail{twinrail_program, "run", scenario, "--backend", "shm", "--", program};
  fmt::print("An MPI program on Open MPI 4: median ns a message, and its ratio (lower is better)\n");
  compare({mpi_peer("libfabric's shm provider", on_libfabric), mpi_peer("twinrail's provider", on_twinrail)},
          1, cases, rounds);
}

} // namespace twinrail::bench
