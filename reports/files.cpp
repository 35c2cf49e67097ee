#include "reports/files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <functional>
#include <set>
#include <sstream>

#include "twinrail/errors.hpp"

namespace twinrail::reports {

namespace {

void replace_file(const std::filesystem::path& named, const std::function<void(std::ostream&)>& write) {
  std::error_code error;
  // A link is meant to be followed.
  const std::filesystem::path path = weakly_canonical(absolute(named), error);
  if (!error) std::filesystem::create_directories(path.parent_path(), error);
  std::filesystem::path draft = path;
  draft += "." + std::to_string(getpid()) + ".part";
  if (!error) {
    std::ofstream stream(draft, std::ios::binary);
    write(stream);
    stream.close();
    if (!stream) error.assign(errno, std::generic_category());
  }
  if (!error) std::filesystem::rename(draft, path, error);
  if (!error) return;
  std::error_code ignored;
  std::filesystem::remove(draft, ignored);
  throw std::system_error(error, "cannot write " + named.string());
}

} // namespace

void write_file(const std::filesystem::path& path, std::string_view contents) {
  replace_file(path, [&](std::ostream& stream) { stream << contents; });
}

void copy_whole_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  replace_file(to, [&](std::ostream& stream) { stream << std::ifstream(from, std::ios::binary).rdbuf(); });
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::string start_of_file(const std::filesystem::path& path, std::size_t bytes) {
  // Opening a pipe would wait for a writer.
  if (std::error_code absent; !is_regular_file(path, absent)) return "";
  std::string start(bytes, '\0');
  start.resize(static_cast<std::size_t>(
      std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount()));
  return start;
}

bool holds_at_most(const std::filesystem::path& path, std::string_view mark) {
  std::error_code absent;
  return !exists(path, absent) || (is_regular_file(path, absent) && is_empty(path, absent)) ||
         start_of_file(path, 1024).find(mark) != std::string::npos;
}

void require_replaceable(const std::filesystem::path& path, std::string_view mark, std::string_view option,
                         std::string_view kind) {
  if (holds_at_most(path, mark)) return;
  throw InputError(
      fmt::format("{} would replace {}, which is no {}; choose another name", option, path.string(), kind));
}

std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  std::set<std::filesystem::path> seen{canonical(folder)};
  for (std::filesystem::recursive_directory_iterator
           entry(folder, std::filesystem::directory_options::follow_directory_symlink),
       end;
       entry != end; ++entry) {
    if (entry->path().filename().string().starts_with('.') ||
        (entry->is_directory() && !seen.insert(canonical(*entry)).second)) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && !entry->is_other()) {
      files.push_back(entry->path());
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

} // namespace twinrail::reports
