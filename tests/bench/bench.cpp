// Times twinrail beside its peers. Core-to-core latency swings from second to second, so every round runs
// all contenders in turn, and only ratios of medians are worth quoting.

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <sys/resource.h>

#include <filesystem>

#include "reports/files.hpp"
#include "reports/result.hpp"
#include "reports/units.hpp"

namespace {

namespace fs = std::filesystem;
using twinrail::reports::format_size;
using Command = std::vector<std::string>;

constexpr const char* twinrail_program = TWINRAIL_PROGRAM;
constexpr const char* peer_sources = TWINRAIL_PEER_SOURCES;
constexpr const char* scratch = TWINRAIL_SCRATCH;

struct Case {
  std::string pattern;
  std::uint64_t size;
  std::uint64_t count;
  int ranks = 2;
};

struct Contender {
  std::string name;
  std::function<double(const Case&)> measure;
};

Command operator+(Command command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

std::string output_of(const Command& command) {
  std::ostringstream line;
  for (const std::string& word : command)
    line << '\'' << CLI::detail::find_and_replace(word, "'", R"('\'')") << "' ";
  // NOLINTNEXTLINE(cert-env33-c): every word is quoted.
  FILE* pipe = popen(line.str().c_str(), "r");
  std::string output;
  for (int letter = 0; pipe != nullptr && (letter = std::fgetc(pipe)) != EOF;)
    output += static_cast<char>(letter);
  if (pipe == nullptr || pclose(pipe) != 0)
    throw std::runtime_error("this failed: " + line.str() + "\n" + output);
  return output;
}

double cpu_seconds_of(const Command& command) {
  const auto used_so_far = [] {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
  };
  const double before = used_so_far();
  output_of(command);
  return used_so_far() - before;
}

std::string compile(const std::string& name, const std::string& compiler, const std::string& source,
                    const Command& flags = {}) {
  std::string program = fs::path(scratch) / name;
  output_of(Command{compiler, "-O2", fs::path(peer_sources) / source, "-o", program} + flags);
  return program;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

std::vector<double> interleaved_medians(const std::vector<Contender>& contenders, const Case& work,
                                        int rounds) {
  std::vector<std::vector<double>> samples(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) samples[i].push_back(contenders[i].measure(work));
  }
  std::vector<double> medians(samples.size());
  std::transform(samples.begin(), samples.end(), medians.begin(), median);
  return medians;
}

Command twinrail_run(const Case& work, const Command& settings) {
  const fs::path scenario = fs::path(scratch) / "bench.json";
  twinrail::reports::write_file(
      scenario, fmt::format(R"({{"ranks": {}, "workload": {{"pattern": "{}", "size": {}, "count": {}}}}})",
                            work.ranks, work.pattern, work.size, work.count));
  Command command{twinrail_program, "run", scenario, "--json"};
  for (const std::string& setting : settings) command = command + Command{"--set", setting};
  return command;
}

Command arguments_of(const Case& work) {
  return {work.pattern, std::to_string(work.size), std::to_string(work.count)};
}

// Shared memory: nanoseconds for each message.

Contender mpi_peer(const std::string& name, const Command& launch) {
  return {name, [launch](const Case& work) { return std::stod(output_of(launch + arguments_of(work))); }};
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
            const auto result = twinrail::reports::result_from_json(
                output_of(twinrail_run(work, settings) + Command{"--backend", "shm"}));
            return static_cast<double>(result.elapsed_ns) / static_cast<double>(result.messages.delivered);
          }};
}

void bench_shared_memory(const std::vector<Case>& cases, int rounds, const std::string& open_mpi_5) {
  std::vector<Contender> contenders = mpi_peers(open_mpi_5);
  const auto peers = static_cast<std::ptrdiff_t>(contenders.size());
  contenders.push_back(twinrail_on_shm("twinrail, reliability off", false));
  contenders.push_back(twinrail_on_shm("twinrail", true));
  const std::string floor = compile("cacheline_floor", "cc", "cacheline_floor.c", {"-D_GNU_SOURCE"});
  contenders.push_back(
      {"(one cache line)", [floor](const Case& /*work*/) { return std::stod(output_of({floor})); }});

  fmt::print("Shared memory: median ns a message over {} rounds, and its ratio to peers' (lower is better)\n",
             rounds);
  for (const Case& work : cases) {
    const std::vector<double> times = interleaved_medians(contenders, work, rounds);
    const double best_peer = *std::min_element(times.begin(), times.begin() + peers);
    fmt::print("\n{:<30}{:>10}{:>14}{:>14}\n", work.pattern + ", " + format_size(work.size), "ns",
               "Open MPI 4", "best peer");
    for (std::size_t i = 0; i + 1 < times.size(); ++i) {
      fmt::print("  {:<28}{:>10.0f}{:>12.2f} x{:>12.2f} x\n", contenders[i].name, times[i],
                 times[i] / times[0], times[i] / best_peer);
    }
    fmt::print("  {:<28}{:>10.0f}\n", contenders.back().name, times.back());
  }
  fmt::print("\n");
}

// Simulation: CPU seconds of the whole process.

void bench_simulation(const std::vector<Case>& cases, int rounds) {
  const auto platform_of = [](const Case& work) {
    return fmt::format("{}/fat_tree_{}.xml", peer_sources, work.ranks);
  };
  const auto smpi = [&, program = compile("smpi_exchange", "smpicc", "smpi_exchange.c")](const Case& work) {
    std::string hosts;
    for (int rank = 0; rank < work.ranks; ++rank) hosts += fmt::format("h{}\n", rank);
    const fs::path host_file = fs::path(scratch) / "hosts";
    twinrail::reports::write_file(host_file, hosts);
    return cpu_seconds_of(Command{"smpirun", "-np", std::to_string(work.ranks), "-platform",
                                  platform_of(work), "-hostfile", host_file, "-no-privatize",
                                  "--log=root.thres:error", "--cfg=smpi/simulate-computation:no",
                                  "--cfg=network/model:CM02", "--cfg=network/crosstraffic:0",
                                  "--cfg=surf/precision:1e-12", program} +
                          arguments_of(work));
  };
  const auto twinrail = [&](const Case& work) {
    return cpu_seconds_of(twinrail_run(
        work, {"payload=none", "protocol.single_copy=false", "rails.net.platform=" + platform_of(work)}));
  };

  fmt::print("Simulation: median messages a CPU-second over {} rounds, and the ratio (higher is better)\n\n",
             rounds);
  fmt::print("{:<32}{:>10}{:>10}\n", "", "SMPI", "twinrail");
  for (const Case& work : cases) {
    const std::vector<double> seconds =
        interleaved_medians({{"SMPI", smpi}, {"twinrail", twinrail}}, work, rounds);
    const double messages = static_cast<double>(work.count) * work.ranks;
    fmt::print("{:<32}{:>10.0f}{:>10.0f}{:>8.2f} x\n",
               fmt::format("{}, {} ranks, {}", work.pattern, work.ranks, format_size(work.size)),
               messages / seconds[0], messages / seconds[1], seconds[0] / seconds[1]);
  }
}

// Traces: what recording costs a small message, and how fast its trace replays.

void bench_traces(int rounds) {
  const Case work{"pingpong", 8, 500'000};
  const std::string trace = fs::path(scratch) / "bench.trace";
  fmt::print("Recording an 8 B ping-pong on shm: median ns over {} rounds\n\n{:<32}{:>10}{:>10}\n", rounds,
             "", "plain", "recorded");
  for (const bool reliability : {false, true}) {
    // By plain or recorded, and then by round.
    std::array<std::vector<double>, 2> medians;
    std::array<std::vector<double>, 2> means;
    for (int round = 0; round < 2 * rounds; ++round) {
      const Command run = twinrail_run(work, {"payload=unchecked", "workload.warmup=50000",
                                              fmt::format("protocol.reliability={}", reliability)});
      const auto result = twinrail::reports::result_from_json(output_of(
          run + Command{"--backend", "shm"} + (round % 2 == 0 ? Command() : Command{"--record", trace})));
      medians[round % 2].push_back(static_cast<double>(result.latency_ns->p50));
      means[round % 2].push_back(static_cast<double>(result.elapsed_ns) /
                                 static_cast<double>(result.messages.delivered));
    }
    for (const auto& [name, samples] : {std::pair("median", medians), std::pair("mean", means)}) {
      fmt::print("{:<32}{:>10.0f}{:>10.0f}{:>8.2f} x\n",
                 fmt::format("{}, reliability {}", name, reliability ? "on" : "off"), median(samples[0]),
                 median(samples[1]), median(samples[1]) / median(samples[0]));
    }
  }

  const Command replay{twinrail_program, "replay", trace, "--json"};
  const std::string verdict = output_of(replay);
  const std::string key = R"("events":)";
  const double events = std::stod(verdict.substr(verdict.find(key) + key.size()));
  const double seconds = interleaved_medians(
      {{"replay", [&](const Case& /*work*/) { return cpu_seconds_of(replay); }}}, work, 3)[0];
  fmt::print(
      "\nIts {:.1f} million events take {:.1f} bytes each, and replay at {:.1f} million a CPU-second\n\n",
      events / 1e6, static_cast<double>(fs::file_size(trace)) / events, events / seconds / 1e6);
}

int bench(int argc, char** argv) {
  CLI::App app("Times twinrail beside Open MPI, MPICH and SMPI.");
  std::string part = "all";
  int rounds = 9;
  std::uint64_t only_size = 0;
  std::string open_mpi_5;
  app.add_option("PART", part, "What to time")->check(CLI::IsMember({"all", "shm", "sim", "trace"}));
  app.add_option("--rounds", rounds, "Interleaved rounds on shared memory; simulations get a third as many")
      ->check(CLI::PositiveNumber);
  app.add_option("--size", only_size, "Only the cases with this message size in bytes");
  app.add_option("--open-mpi-5", open_mpi_5, "An installation of Open MPI 5 with UCX, for two more peers")
      ->envname("OMPI5_PREFIX");
  CLI11_PARSE(app, argc, argv);

  std::vector<Case> shm{{"pingpong", 8, 200'000},
                        {"pingpong", 4096, 30'000},
                        {"stream", 8, 1'280'000},
                        {"stream", 65536, 12'800},
                        {"stream", 1 << 20, 1'280}};
  std::vector<Case> sim{{"ring", 1024, 2000, 64},
                        {"ring", 1024, 100, 1024},
                        {"pairwise", 1024, 100, 1024},
                        {"ring", 1 << 20, 2000, 64}};
  for (auto* cases : {&shm, &sim})
    std::erase_if(*cases, [&](const Case& work) { return only_size != 0 && work.size != only_size; });

  fs::create_directories(scratch);
  setenv("UCX_TLS", "self,sm", 1);
  const auto is_wanted = [&](std::string_view name) { return part == "all" || part == name; };
  if (is_wanted("shm") && !shm.empty()) bench_shared_memory(shm, rounds, open_mpi_5);
  if (is_wanted("trace") && (only_size == 0 || only_size == 8)) bench_traces(rounds);
  if (is_wanted("sim") && !sim.empty()) bench_simulation(sim, (rounds + 2) / 3);
  return 0;
}

} // namespace

int main(int argc, char** argv) {
  try {
    return bench(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
}
