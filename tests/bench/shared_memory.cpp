// Nanoseconds for each message, beside MPI libraries.

#include "measure.hpp"

namespace twinrail::bench {

namespace {

Contender mpi_peer(const std::string& name, const Command& launch) {
  return {name, [launch](const Case& work) { return std::stod(run(launch + arguments_of(work)).output); }};
}

std::vector<Contender> mpi_peers(const std::string& open_mpi_5) {
  const Command two_pinned{"-np", "2", "--bind-to", "core"};
  const Command as_any_user{"--allow-run-as-root"};
  std::vector<Contender> peers{
      mpi_peer("Open MPI 4",
               Command{"mpirun.openmpi"} + as_any_user + two_pinned +
                   Command{"--mca", "oob_tcp_if_include", "lo", "--mca", "pml", "ob1", "--mca", "btl",
                           "self,vader", compile("open_mpi_4", "mpicc.openmpi", "mpi_p2p.c")}),
      mpi_peer("MPICH",
               Command{"mpirun.mpich", "-hosts", "localhost"} + two_pinned +
                   Command{compile("mpich", "mpicc.mpich", "mpi_p2p.c", {"-Wno-stringop-overflow"})})};
  if (open_mpi_5.empty()) return peers;

  const std::string program = compile("open_mpi_5", "cc", "mpi_p2p.c",
                                      {"-I" + open_mpi_5 + "/include", "-L" + open_mpi_5 + "/lib", "-lmpi",
                                       "-Wl,-rpath," + open_mpi_5 + "/lib"});
  const Command launch = Command{open_mpi_5 + "/bin/mpirun"} + as_any_user + two_pinned;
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

} // namespace

void shared_memory(const std::vector<Case>& cases, int rounds, const std::string& open_mpi_5) {
  std::vector<Contender> contenders = mpi_peers(open_mpi_5);
  const auto peers = static_cast<std::ptrdiff_t>(contenders.size());
  contenders.push_back(twinrail_on_shm("twinrail, reliability off", false));
  contenders.push_back(twinrail_on_shm("twinrail", true));
  const std::string floor = compile("cacheline_floor", "cc", "cacheline_floor.c", {"-D_GNU_SOURCE"});
  contenders.push_back(
      {"(one cache line)", [floor](const Case& /*work*/) { return std::stod(run({floor}).output); }});

  fmt::print("Shared memory: median ns a message over {} rounds, and its ratio to peers' (lower is better)\n",
             rounds);
  for (const Case& work : cases) {
    const std::vector<double> times = interleaved_medians(contenders, work, rounds);
    const double best_peer = *std::min_element(times.begin(), times.begin() + peers);
    fmt::print("\n{:<30}{:>10}{:>14}{:>14}\n", work.pattern + ", " + reports::format_size(work.size), "ns",
               "Open MPI 4", "best peer");
    for (std::size_t i = 0; i + 1 < times.size(); ++i) {
      fmt::print("  {:<28}{:>10.0f}{:>12.2f} x{:>12.2f} x\n", contenders[i].name, times[i],
                 times[i] / times[0], times[i] / best_peer);
    }
    fmt::print("  {:<28}{:>10.0f}\n", contenders.back().name, times.back());
  }
  fmt::print("\n");
}

} // namespace twinrail::bench
