#include "measure.hpp"

#include <algorithm>

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace twinrail::bench {

Command operator+(Command command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

Usage run(Command command) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  const fs::path output = fs::path(scratch) / "output";
  posix_spawn_file_actions_t redirection;
  posix_spawn_file_actions_init(&redirection);
  posix_spawn_file_actions_addopen(&redirection, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   0600);

  const auto began = std::chrono::steady_clock::now();
  pid_t child = 0;
  int status = posix_spawnp(&child, words[0], &redirection, nullptr, words.data(), environ);
  rusage usage{};
  if (status == 0) wait4(child, &status, 0, &usage);
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - began;
  posix_spawn_file_actions_destroy(&redirection);
  if (status != 0)
    throw std::runtime_error(
        fmt::format("this failed: {}\n{}", fmt::join(command, " "), reports::read_file(output)));

  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) * 1e-6;
  };
  return {reports::read_file(output), wall.count(), seconds(usage.ru_utime) + seconds(usage.ru_stime),
          1024.0 * static_cast<double>(usage.ru_maxrss)};
}

std::string compile(const std::string& name, const std::string& compiler, const std::string& source,
                    const Command& flags) {
  std::string program = fs::path(scratch) / name;
  run(Command{compiler, "-O2", fs::path(peer_sources) / source, "-o", program} + flags);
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

std::string write_scenario(const Case& work) {
  const fs::path scenario = fs::path(scratch) / "bench.json";
  reports::write_file(
      scenario, fmt::format(R"({{"ranks": {}, "workload": {{"pattern": "{}", "size": {}, "count": {}}}}})",
                            work.ranks, work.pattern, work.size, work.count));
  return scenario;
}

Command twinrail_run(const Case& work, const Command& settings) {
  Command command{twinrail_program, "run", write_scenario(work), "--json"};
  for (const std::string& setting : settings) command = command + Command{"--set", setting};
  return command;
}

Command arguments_of(const Case& work) {
  return {work.pattern, std::to_string(work.size), std::to_string(work.count)};
}

} // namespace twinrail::bench
