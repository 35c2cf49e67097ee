#include <CLI/CLI.hpp>

#include "measure.hpp"

namespace twinrail::bench {
namespace {

int run_parts(int argc, char** argv) {
  CLI::App app("Times twinrail beside Open MPI, MPICH, SMPI and htsim.");
  std::string part = "all";
  int rounds = 9;
  std::uint64_t only_size = 0;
  std::string open_mpi_5;
  std::string htsim;
  app.add_option("PART", part,
                 "What to time; all leaves out million, which needs the memory of a large machine")
      ->check(
          CLI::IsMember({"all", "shm", "mpi", "instructions", "trace", "sim", "scale", "million", "fabric"}));
  app.add_option("--rounds", rounds, "Interleaved rounds on shared memory; simulations get a third as many")
      ->check(CLI::PositiveNumber);
  app.add_option("--size", only_size, "Only the cases with this message size in bytes");
  app.add_option("--open-mpi-5", open_mpi_5, "An installation of Open MPI 5 with UCX, for two more peers")
      ->envname("OMPI5_PREFIX");
  app.add_option("--htsim", htsim,
                 "The folder sim/datacenter of an htsim that has been built, for the fabric part")
      ->check(CLI::ExistingDirectory);
  CLI11_PARSE(app, argc, argv);
  if (part == "fabric" && htsim.empty()) throw std::invalid_argument("the fabric part needs --htsim");

  std::vector<Case> shm{{"pingpong", 8, 200'000},   {"pingpong", 64, 200'000}, {"pingpong", 512, 100'000},
                        {"pingpong", 4096, 30'000}, {"stream", 8, 1'280'000},  {"stream", 65536, 12'800},
                        {"stream", 1 << 20, 1'280}};
  std::vector<Case> sim{{"ring", 1024, 2000, 64},
                        {"ring", 1024, 100, 1024},
                        {"pairwise", 1024, 100, 1024},
                        {"ring", 1 << 20, 2000, 64}};
  std::vector<Case> mpi{{"pingpong", 8, 200'000}, {"stream", 8, 640'000}};
  for (auto* cases : {&shm, &mpi, &sim})
    std::erase_if(*cases, [&](const Case& work) { return only_size != 0 && work.size != only_size; });

  fs::create_directories(scratch);
  setenv("UCX_TLS", "self,sm", 1);
  const auto is_wanted = [&](std::string_view name) { return part == "all" || part == name; };
  if (is_wanted("shm") && !shm.empty()) shared_memory(shm, rounds, open_mpi_5);
  if (is_wanted("mpi") && !mpi.empty()) mpi_provider(mpi, rounds);
  if (is_wanted("instructions") && !shm.empty()) instructions(shm);
  if (is_wanted("trace") && (only_size == 0 || only_size == 8)) traces(rounds);
  if (is_wanted("sim") && !sim.empty()) simulation(sim, (rounds + 2) / 3);
  if (is_wanted("scale") && only_size == 0) scale((rounds + 2) / 3);
  if (part == "million") million_ranks();
  if (is_wanted("fabric") && !htsim.empty()) fabric(htsim, (rounds + 2) / 3);
  return 0;
}

} // namespace
} // namespace twinrail::bench

int main(int argc, char** argv) {
  try {
    return twinrail::bench::run_parts(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
}
