#include "shell.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

namespace twinrail::test {

namespace fs = std::filesystem;

fs::path source_path(std::string_view relative) { return fs::path(TWINRAIL_SOURCE_DIR) / relative; }

Finished run_shell(const std::string& script, const std::vector<std::string>& arguments) {
  const Scratch scratch;
  std::vector<std::string> words{"bash", "-c", R"(exec </dev/null >"$0/out" 2>"$0/err"; )" + script,
                                 scratch / ""};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  pid_t shell = 0;
  int status = 0;
  REQUIRE(posix_spawnp(&shell, "bash", nullptr, nullptr, pointers.data(), environ) == 0);
  waitpid(shell, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(scratch / "out"),
          read_file(scratch / "err")};
}

Scratch::Scratch() {
  std::string name = fs::temp_directory_path() / "twinrail test XXXXXX";
  REQUIRE(mkdtemp(name.data()) != nullptr);
  folder_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

fs::path Scratch::write(std::string_view name, std::string_view contents) const {
  reports::write_file(folder_ / name, contents);
  return folder_ / name;
}

} // namespace twinrail::test
