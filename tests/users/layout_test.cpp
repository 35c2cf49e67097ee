// The rules of docs/architecture.md that the build does not enforce.

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "shell.hpp"

namespace twinrail::test {
namespace {

namespace fs = std::filesystem;

constexpr std::array source_folders{"include",   "core",    "models", "backends", "trace", "reports",
                                    "scenarios", "runtime", "mpi",    "studies",  "cli"};

std::vector<fs::path> sources_in(std::string_view folder) {
  std::vector<fs::path> files = reports::files_in(source_path(folder));
  const std::set<fs::path> endings{".cpp", ".hpp", ".js"};
  std::erase_if(files, [&](const fs::path& file) { return !endings.contains(file.extension()); });
  REQUIRE_FALSE(files.empty());
  return files;
}

/// For each folder or subfolder, the others that its files include.
std::map<std::string, std::set<std::string>> include_graph() {
  const std::regex include(R"re(#include "(.+)/[^/]+")re");
  std::map<std::string, std::set<std::string>> graph;
  for (const char* folder : source_folders) {
    for (const fs::path& file : sources_in(folder)) {
      const std::string own = relative(file.parent_path(), source_path(""));
      const std::string text = read_file(file);
      for (std::sregex_iterator found(text.begin(), text.end(), include), end; found != end; ++found) {
        if (found->str(1) != own) graph[own].insert(found->str(1));
      }
    }
  }
  return graph;
}

} // namespace

TEST_CASE("layout: no subfolders include each other in a cycle") {
  auto graph = include_graph();
  REQUIRE(graph["core/channel"].contains("core/link"));
  CHECK_FALSE(graph["core/messages"].contains("core/link"));
  // What is left after removing leaves again and again is in a cycle, or depends on one.
  const auto is_leaf = [&](const auto& folder) {
    return std::ranges::none_of(folder.second,
                                [&](const std::string& other) { return graph.contains(other); });
  };
  while (std::erase_if(graph, is_leaf) > 0) {}
  for (const auto& folder : graph) FAIL_CHECK(folder.first);
}

TEST_CASE("layout: no folder holds more than a quarter of the source") {
  std::map<std::string, std::ptrdiff_t> lines;
  std::ptrdiff_t total = 0;
  for (const char* folder : source_folders) {
    for (const fs::path& file : sources_in(folder))
      lines[folder] += std::ranges::count(read_file(file), '\n');
    total += lines[folder];
  }
  for (const auto& folder : lines) CHECK_MESSAGE(4 * folder.second <= total, folder.first);
}

} // namespace twinrail::test
