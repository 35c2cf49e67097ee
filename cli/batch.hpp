#pragma once

#include "cli/commands.hpp"
#include "reports/junit.hpp"

namespace twinrail::cli {

/// What a command made of one input.
struct Answer {
  ExitStatus status{};
  std::string summary;
  std::string json;
};

/// Replaces each folder among the arguments with the files that `find` gives. An empty one stays, to be
/// refused in its turn.
std::vector<std::string>
inputs_of(const std::vector<std::string>& arguments,
          const std::function<std::vector<std::filesystem::path>(const std::filesystem::path&)>& find);
void refuse_empty_folder(const std::string& input, std::string_view noun);
/// Without this check, `--junit *.trace` with the output's name left out would overwrite the first input.
void require_report_or_nothing(const std::filesystem::path& path);
void write_junit(const std::filesystem::path& path, std::string_view command,
                 std::span<const reports::TestCase> cases);

/// Answers every input, whatever becomes of the others, prints the answers in order and writes --junit.
/// With more than one job, each gets a process of its own. Returns the highest status.
ExitStatus run_batch(std::string_view command, const std::vector<std::string>& inputs,
                     const CommonOptions& options, const Console& console,
                     const std::function<Answer(std::size_t position, const Console&)>& answer);

} // namespace twinrail::cli
