// For mpirun: four runs in one program, in the second of which a rank crashes.

#include <twinrail/twinrail.hpp>

#include <cstdlib>
#include <iostream>

int main() try {
  for (int round = 0; round < 4; ++round) {
    const auto trade = [round](twinrail::Process& self) -> twinrail::Value {
      if (round == 1 && self.rank() == 1) std::abort();
      int theirs = 0;
      self.send(1 - self.rank(), 0, 10 * round + self.rank());
      self.receive(1 - self.rank(), 0, theirs);
      return theirs;
    };
    const twinrail::Result result =
        twinrail::run({.json = R"({"workload": {"application": "trade"}})", .backend = "shm"},
                      {.applications = {{"trade", {trade}}}});
    if (result.passed != (round != 1)) return 1;
    if (result.outcome == "completed")
      std::cout << result.answers[0].as<int>() << ' ' << result.answers[1].as<int>() << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
