// A permutation of 1024 nodes beside htsim: the completion times, and the CPU seconds of the whole process.

#include <regex>

#include "measure.hpp"

namespace twinrail::bench {
namespace {

constexpr const char* permutation = "connection_matrices/perm_1024n_1024c_0u_2000000b.cm";

struct Transport {
  std::string name; ///< Of its scenario, and in the name of htsim's program.
  Command flags;
};

/// In microseconds.
struct Completions {
  double median = 0;
  double last = 0;
};

Completions completions_in(const std::string& htsim_output) {
  const std::regex finish("finished at ([0-9.]+)");
  std::vector<double> times;
  for (std::sregex_iterator found(htsim_output.begin(), htsim_output.end(), finish), end; found != end;
       ++found)
    times.push_back(std::stod(found->str(1)));
  if (times.size() != 1024)
    throw std::runtime_error(fmt::format("htsim finished {} of 1024 flows", times.size()));
  return {median(times), std::ranges::max(times)};
}

} // namespace

void fabric(const fs::path& htsim, int rounds) {
  const fs::path matrix = absolute(htsim) / permutation;
  const std::vector<Transport> transports{
      {"roce", {"-paths", "1", "-q", "1000", "-end", "3000"}},
      {"ndp", {"-paths", "256", "-cwnd", "50", "-q", "35", "-end", "1000"}}};
  fmt::print(
      "A permutation of 1024 nodes: median and last completion, and median CPU time over {} rounds\n\n",
      rounds);
  fmt::print("{:<6}{:>30}{:>30}{:>8}\n", "", "htsim", "twinrail", "CPU");
  for (const Transport& transport : transports) {
    Completions theirs;
    Completions ours;
    // It leaves files in the current folder.
    const auto peer = [&](const Case& /*work*/) {
      const Usage usage =
          run(Command{"env", "--chdir", scratch, absolute(htsim) / ("htsim_" + transport.name), "-nodes",
                      "1024", "-tm", matrix, "-strat", "ecmp_host", "-linkspeed", "100000", "-mtu", "4096"} +
              transport.flags);
      theirs = completions_in(usage.output);
      return usage.cpu_seconds;
    };
    const auto own = [&](const Case& /*work*/) {
      const Usage usage =
          run({twinrail_program, "run", fs::path(peer_sources) / (transport.name + ".json"), "--json",
               "--set", "ranks=1024", "--set", "workload={}", "--set", "workload.file=" + matrix.string(),
               "--set", R"(rails.net.topology={"type": "fat_tree", "down": [8, 8, 16], "up": [1, 8, 8]})"});
      const reports::Latency latency = *reports::result_from_json(usage.output).latency_ns;
      ours = {static_cast<double>(latency.p50) / 1000, static_cast<double>(latency.max) / 1000};
      return usage.cpu_seconds;
    };
    const std::vector<double> seconds = interleaved_medians({{"htsim", peer}, {"twinrail", own}}, {}, rounds);
    fmt::print("{:<6}{:>9.0f} us{:>6.0f} us{:>7.2f} s{:>9.0f} us{:>6.0f} us{:>7.2f} s{:>6.3f} x\n",
               transport.name, theirs.median, theirs.last, seconds[0], ours.median, ours.last, seconds[1],
               seconds[1] / seconds[0]);
  }
  fmt::print("\n");
}

} // namespace twinrail::bench
