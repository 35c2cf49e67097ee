#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace twinrail::reports {

/// Makes the folder if need be, and replaces the file whole or not at all. Throws std::system_error.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// Empty if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// The files in and below a folder, sorted, without hidden ones.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

} // namespace twinrail::reports
