// Instructions for each message, both ends together, as callgrind counts them.

#include "measure.hpp"

namespace twinrail::bench {
namespace {

struct Count {
  double instructions = 0;
  double messages = 0;
};

Count count(const Case& work, bool reliability) {
  const fs::path profile = fs::path(scratch) / "callgrind.out";
  const Usage usage =
      run({"valgrind", "--quiet", "--tool=callgrind", "--callgrind-out-file=" + profile.string(),
           one_thread_program, write_scenario(work), "payload=unchecked",
           fmt::format("protocol.reliability={}", reliability)});
  const std::string text = reports::read_file(profile);
  const std::string key = "summary: ";
  return {std::stod(text.substr(text.find(key) + key.size())), std::stod(usage.output)};
}

/// The difference between two runs leaves out the start and the end.
double for_each_message(Case work, bool reliability) {
  work.count = 64'000;
  const Count shorter = count(work, reliability);
  work.count *= 2;
  const Count longer = count(work, reliability);
  return (longer.instructions - shorter.instructions) / (longer.messages - shorter.messages);
}

} // namespace

void instructions(const std::vector<Case>& cases) {
  fmt::print("Instructions for each message on shm, both ends together\n\n{:<24}{:>18}{:>18}\n", "",
             "reliability off", "reliability on");
  for (const Case& work : cases) {
    // The kernel copies larger messages, and callgrind does not see that.
    if (work.size <= 4096)
      fmt::print("{:<24}{:>18.0f}{:>18.0f}\n", work.name(), for_each_message(work, false),
                 for_each_message(work, true));
  }
  fmt::print("\n");
}

} // namespace twinrail::bench
