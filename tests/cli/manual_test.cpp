// The manual's commands, as a reader would type them.

#include <sstream>

#include "support.hpp"

namespace twinrail::test {
namespace {

namespace fs = std::filesystem;

struct Block {
  std::string language;
  std::string text;
};

std::vector<Block> blocks_in(const fs::path& page) {
  std::vector<Block> blocks;
  std::istringstream lines(read_file(page));
  bool is_inside = false;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("```")) {
      if (is_inside) blocks.back().text += line + "\n";
    } else if ((is_inside = !is_inside)) {
      blocks.push_back({line.substr(3)});
    }
  }
  return blocks;
}

/// Runs each `sh` block, in a folder that looks like a checkout. A `text` block is part of what the last
/// printed.
void follow(std::string_view page) {
  const Scratch scratch;
  fs::create_directory(scratch / "build");
  fs::create_symlink(TWINRAIL_PROGRAM, scratch / "build/twinrail");
  fs::create_directory_symlink(source_path("scenarios"), scratch / "scenarios");

  Finished last;
  int commands = 0;
  for (const Block& block : blocks_in(source_path(page))) {
    INFO(block.text);
    if (block.language == "text") CHECK(last.out == Containing{block.text});
    if (block.language != "sh") continue;
    last = run_shell("set -e; cd \"$1\"; PATH=$1/build:$PATH\n" + block.text, {scratch / ""});
    CHECK_MESSAGE(last.status == 0, last.out, last.err);
    ++commands;
  }
  CHECK(commands > 0);
}

} // namespace

TEST_CASE("manual: the researcher's tutorial") { follow("docs/tutorial-research.md"); }

} // namespace twinrail::test
