// The manual's commands, as a reader would type them.

#include <regex>
#include <sstream>

#include "shell.hpp"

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

/// A command that is meant to fail says so in a comment.
std::string with_statuses_checked(const std::string& commands) {
  static const std::regex failing(R"((.*\S) +# exits with (\d).*)");
  return std::regex_replace(commands, failing, "status=0; $1 || status=$$?; test $$status = $2");
}

// `./dev test` is what runs this, so here it is held to one other test.
constexpr std::string_view prelude = R"sh(set -eo pipefail; cd "$1"; PATH=$1/build:$PATH; export SOURCE=$2
printf '%s\n' '#!/bin/bash' '[[ $1 == test ]] && set -- test -R "^exit statuses$"' 'exec "$SOURCE/dev" "$@"' >dev
chmod +x dev
[[ -d prefix ]] || cmake --install "$3" --prefix prefix >/dev/null
export PKG_CONFIG_PATH=$(dirname "$(find prefix -name twinrail.pc)")
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
)sh";

/// Runs each `sh` block, in a folder that looks like a checkout, but no `sh cluster` block. A `text` block is
/// part of what the last printed.
void follow(std::string_view page) {
  const Scratch scratch;
  fs::create_directory(scratch / "build");
  fs::create_symlink(TWINRAIL_PROGRAM, scratch / "build/twinrail");
  fs::create_directory_symlink(TWINRAIL_BINARY_DIR "/examples", scratch / "build/examples");
  for (const char* folder : {"scenarios", "examples"})
    fs::create_directory_symlink(source_path(folder), scratch / folder);

  Finished last;
  int commands = 0;
  for (const Block& block : blocks_in(source_path(page))) {
    INFO(block.text);
    if (block.language == "text") CHECK(last.out == Containing{block.text});
    if (block.language != "sh") continue;
    last = run_shell(std::string(prelude) + with_statuses_checked(block.text),
                     {scratch / "", source_path(""), TWINRAIL_BINARY_DIR});
    CHECK_MESSAGE(last.status == 0, last.out, last.err);
    ++commands;
  }
  CHECK(commands > 0);
}

} // namespace

TEST_CASE("manual: the README") { follow("README.md"); }
TEST_CASE("manual: the researcher's tutorial") { follow("docs/tutorial-research.md"); }
TEST_CASE("manual: the CI owner's tutorial") { follow("docs/tutorial-ci.md"); }
TEST_CASE("manual: the cluster engineer's tutorial") { follow("docs/tutorial-cluster.md"); }
TEST_CASE("manual: the fabric tutorial") { follow("docs/tutorial-fabric.md"); }
TEST_CASE("manual: the MPI tutorial") { follow("docs/tutorial-mpi.md"); }
TEST_CASE("manual: the page on policies") { follow("docs/policies.md"); }
TEST_CASE("manual: the trade-offs") { follow("docs/trade-offs.md"); }
TEST_CASE("manual: the page on tuning") { follow("docs/tuning.md"); }
TEST_CASE("manual: the library's page") { follow("docs/library.md"); }

TEST_CASE("manual: the reference is what the program prints") {
  const std::string table = run_shell(R"("$1" params --markdown)", {TWINRAIL_PROGRAM}).out;
  REQUIRE(table == Containing{"eager_limit"});
  CHECK_MESSAGE(read_file(source_path("docs/reference.md")).ends_with(table), "run ./dev format");
}

TEST_CASE("manual: every link leads to a file, and to a heading in it") {
  const std::regex link(R"(\]\(([^):#]*)(#([^)]*))?\))");
  std::vector<fs::path> pages = reports::files_in(source_path("docs"));
  pages.push_back(source_path("README.md"));
  for (const fs::path& page : pages) {
    std::string text = page.extension() == ".md" ? read_file(page) : "";
    // A lambda in a code block would look like a link.
    text = std::regex_replace(text, std::regex(R"(\[[&=]?\]\()"), "");
    for (std::sregex_iterator found(text.begin(), text.end(), link), end; found != end; ++found) {
      INFO(page, ": ", found->str());
      const fs::path target = found->length(1) > 0 ? page.parent_path() / found->str(1) : page;
      REQUIRE(exists(target));
      if (found->length(3) == 0) continue;
      const std::string heading = std::regex_replace(found->str(3), std::regex("-"), "[- ]");
      const std::string plain = std::regex_replace(read_file(target), std::regex("['`,:]"), "");
      CHECK(std::regex_search(plain, std::regex("\n#+ " + heading + "\n", std::regex::icase)));
    }
  }
}

} // namespace twinrail::test
