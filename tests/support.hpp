#pragma once

#include <doctest/doctest.h>

#include <filesystem>

#include "reports/files.hpp"
#include "scenarios/load.hpp"
#include "scenarios/run.hpp"

namespace twinrail::test {

using reports::Outcome;
using reports::read_file;
using reports::Result;
using scenarios::Backend;
using Settings = std::vector<std::string>;

constexpr std::array<Backend, 2> both_backends{Backend::sim, Backend::shm};

Result run_text(std::string_view scenario, const Settings& settings = {}, Backend backend = Backend::sim);
Result run_file(const std::filesystem::path& file, const Settings& settings = {},
                Backend backend = Backend::sim);
Result record(const std::filesystem::path& file, const std::filesystem::path& trace,
              const Settings& settings = {}, Backend backend = Backend::sim);
void check_replays(const std::filesystem::path& trace);
/// Fails the test, showing the summary, unless the run met its expectations.
Result passing(const Result& result);

std::filesystem::path source_path(std::string_view relative);
inline std::filesystem::path example(std::string_view name) {
  return source_path("scenarios/examples") / name;
}
/// The .json files of a folder of the source tree, sorted.
std::vector<std::filesystem::path> scenarios_in(std::string_view folder);

/// For CHECK, which then shows both sides.
struct Containing {
  std::string part;

  friend bool operator==(const std::string& text, const Containing& wanted) {
    return text.find(wanted.part) != std::string::npos;
  }
};

std::string diagnosis_of(const Result& result);

/// The same digest, unless the scenario is a farm: who gets which of its tasks depends on timing.
void check_same_deliveries(const std::filesystem::path& scenario, const Result& one, const Result& other);

std::vector<pid_t> children_of(pid_t parent);

struct Finished {
  int status = 0;
  std::string out;
  std::string err;
};

/// The command line, run in this process.
struct Invocation : Finished {
  explicit Invocation(const std::vector<std::string>& arguments, bool on_terminal = false);
};

/// The message of the InputError that it must throw.
std::string complaint_of(const std::function<void()>& action);

/// The script has the arguments as $1 and so on.
Finished run_shell(const std::string& script, const std::vector<std::string>& arguments = {});

/// A folder that is removed afterwards.
class Scratch {
public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path operator/(std::string_view name) const { return folder_ / name; }
  std::filesystem::path write(std::string_view name, std::string_view contents) const;

private:
  std::filesystem::path folder_;
};

} // namespace twinrail::test

template <> struct doctest::StringMaker<twinrail::test::Containing> {
  static String convert(const twinrail::test::Containing& wanted) {
    return ("..." + wanted.part + "...").c_str();
  }
};
