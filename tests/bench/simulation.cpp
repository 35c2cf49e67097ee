// CPU seconds of the whole process, beside SMPI.

#include "measure.hpp"

namespace twinrail::bench {

void simulation(const std::vector<Case>& cases, int rounds) {
  const auto platform_of = [](const Case& work) {
    return fmt::format("{}/fat_tree_{}.xml", peer_sources, work.ranks);
  };
  const auto smpi = [&, program = compile("smpi_exchange", "smpicc", "smpi_exchange.c")](const Case& work) {
    std::string hosts;
    for (int rank = 0; rank < work.ranks; ++rank) hosts += fmt::format("h{}\n", rank);
    const fs::path host_file = fs::path(scratch) / "hosts";
    reports::write_file(host_file, hosts);
    return run(Command{"smpirun", "-np", std::to_string(work.ranks), "-platform", platform_of(work),
                       "-hostfile", host_file, "-no-privatize", "--log=root.thres:error",
                       "--cfg=smpi/simulate-computation:no", "--cfg=network/model:CM02",
                       "--cfg=network/crosstraffic:0", "--cfg=surf/precision:1e-12", program} +
               arguments_of(work))
        .cpu_seconds;
  };
  const auto on_model = [&](const std::string& model) {
    return Contender{model, [=](const Case& work) {
                       return run(twinrail_run(work, {"payload=none", "protocol.single_copy=false",
                                                      "rails.net.model=" + model,
                                                      "rails.net.platform=" + platform_of(work)}))
                           .cpu_seconds;
                     }};
  };

  fmt::print("Simulation: median messages a CPU-second over {} rounds, and the ratio (higher is better)\n\n",
             rounds);
  fmt::print("{:<32}{:>10}{:>10}{:>20}\n", "", "SMPI", "flow", "queue");
  for (const Case& work : cases) {
    const std::vector<double> seconds =
        interleaved_medians({{"SMPI", smpi}, on_model("flow"), on_model("queue")}, work, rounds);
    const double messages = static_cast<double>(work.count) * work.ranks;
    fmt::print("{:<32}{:>10.0f}{:>10.0f}{:>8.2f} x{:>10.0f}{:>8.2f} x\n",
               fmt::format("{}, {} ranks, {}", work.pattern, work.ranks, reports::format_size(work.size)),
               messages / seconds[0], messages / seconds[1], seconds[0] / seconds[1], messages / seconds[2],
               seconds[0] / seconds[2]);
  }
  fmt::print("\n");
}

} // namespace twinrail::bench
