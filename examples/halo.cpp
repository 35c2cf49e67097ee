// Heat spreading through a plate. Each rank has a band of rows, and trades its edge rows with its neighbours.
//
//   halo run halo.json [--backend shm]

#include <twinrail/twinrail.hpp>

#include <algorithm>
#include <numeric>
#include <vector>

namespace {

using twinrail::Process;
using twinrail::Rank;
using Row = std::vector<double>;
/// The first and last rows are copies of the neighbours' edges.
using Band = std::vector<Row>;

enum Direction : twinrail::Tag { upward, downward, total };

void require(const twinrail::Status& status) {
  if (!status.ok()) throw std::runtime_error("lost rank " + std::to_string(status.peer));
}

void exchange_edges(Process& self, Band& band) {
  const Rank above = (self.rank() + self.ranks() - 1) % self.ranks();
  const Rank below = (self.rank() + 1) % self.ranks();
  for (const twinrail::Request request :
       {self.start_receive(above, downward, band.front()), self.start_receive(below, upward, band.back()),
        self.start_send(above, upward, band[1]), self.start_send(below, downward, band[band.size() - 2])})
    require(self.wait(request));
}

void relax(Band& band) {
  const Band old = band;
  for (std::size_t y = 1; y + 1 < band.size(); ++y) {
    for (std::size_t x = 1; x + 1 < band[y].size(); ++x)
      band[y][x] = (old[y - 1][x] + old[y + 1][x] + old[y][x - 1] + old[y][x + 1]) / 4;
  }
}

/// Rank 0 answers with the sum of the squares of all temperatures.
twinrail::Value heat(Process& self) {
  const auto rows = self.argument("rows").as<std::size_t>();
  Band band(rows + 2, Row(self.argument("columns").as<std::size_t>(), self.rank()));
  for (int step = 0; step < self.argument("steps").as<int>(); ++step) {
    exchange_edges(self, band);
    relax(band);
  }

  double sum = 0;
  for (std::size_t y = 1; y <= rows; ++y)
    sum = std::inner_product(band[y].begin(), band[y].end(), band[y].begin(), sum);
  if (self.rank() > 0) require(self.send(0, total, sum));
  // In order of rank, since the order of a floating-point sum shows in its last digits.
  for (Rank other = 1; self.rank() == 0 && other < self.ranks(); ++other) {
    double part = 0;
    require(self.receive(other, total, part));
    sum += part;
  }
  return sum;
}

/// Gives each fragment to the rail that would be done with it first.
class SoonestDone : public twinrail::Scheduler {
public:
  std::size_t choose(Rank /*peer*/, std::span<const twinrail::RailOption> rails) override {
    const auto seconds_to_go = [](const twinrail::RailOption& rail) {
      return static_cast<double>(rail.bytes_in_flight + rail.fragment_size) / rail.bandwidth;
    };
    return std::ranges::min_element(rails, {}, seconds_to_go) - rails.begin();
  }
};

} // namespace

int main(int argc, char** argv) {
  twinrail::Registry registry;
  registry.applications["heat"] = {heat, {{"rows", 4}, {"columns", 65536}, {"steps", 10}}};
  registry.schedulers["soonest_done"] = [] { return std::make_unique<SoonestDone>(); };
  return twinrail::run_command_line(argc, argv, registry);
}
