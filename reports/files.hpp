#pragma once

#include <filesystem>
#include <string_view>

namespace twinrail::reports {

/// Makes the folder if need be, and replaces the file whole or not at all. Throws std::system_error.
void write_file(const std::filesystem::path& path, std::string_view contents);

} // namespace twinrail::reports
