#include "reports/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <fstream>

namespace twinrail::reports {

void write_file(const std::filesystem::path& path, std::string_view contents) {
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  std::filesystem::path draft = path;
  draft += "." + std::to_string(getpid()) + ".part";
  if (!error) {
    std::ofstream stream(draft, std::ios::binary);
    stream << contents;
    stream.close();
    if (!stream) error.assign(errno, std::generic_category());
  }
  if (!error) std::filesystem::rename(draft, path, error);
  if (!error) return;
  std::error_code ignored;
  std::filesystem::remove(draft, ignored);
  throw std::system_error(error, "cannot write " + path.string());
}

} // namespace twinrail::reports
