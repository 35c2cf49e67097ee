#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace twinrail::reports {

/// Makes the folder if need be, and replaces the file whole or not at all. Throws std::system_error.
void write_file(const std::filesystem::path& path, std::string_view contents);
/// The same, with the contents of another file.
void copy_whole_file(const std::filesystem::path& from, const std::filesystem::path& to);

/// Empty if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// At most so many of a regular file's first bytes.
std::string start_of_file(const std::filesystem::path& path, std::size_t bytes);

/// Whether replacing it would lose nothing but a file with this mark near its start.
bool holds_at_most(const std::filesystem::path& path, std::string_view mark);
/// Throws InputError unless that is so. `option` has named the file, which is to hold a `kind` of thing.
void require_replaceable(const std::filesystem::path& path, std::string_view mark, std::string_view option,
                         std::string_view kind);

/// The files in and below a folder, sorted, without hidden ones. Links are followed, to each folder once.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

} // namespace twinrail::reports
