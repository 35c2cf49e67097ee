#include "scenarios/workloads/schedule.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scenarios/text/quantity.hpp"
#include "scenarios/text/text_file.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

namespace fs = std::filesystem;

/// A trace holds the text, and has room for this much.
constexpr std::size_t largest_schedule = std::size_t{768} << 20U;

enum class Format : std::uint8_t { goal, connection_matrix, smpi, list };

Format format_of(const NamedText& file) {
  if (file.text.find('\0') != std::string::npos) {
    throw InputError(
        fmt::format("{}: this is no text, and LogGOPSim's binary .bin form is not supported; give the "
                    "GOAL schedule or SMPI trace itself, unpacked",
                    file.name));
  }
  Lines lines(file.text, file.name);
  if (!lines.next_with_words())
    lines.fail(
        "it is empty; expected a GOAL schedule, a connection matrix, an SMPI trace or a list of traces");

  const std::string_view first = lines.words().front();
  if (file.name.ends_with(".goal") || first.starts_with("num_ranks") || first == "rank" ||
      first.starts_with("//") || first.starts_with("/*"))
    return Format::goal;
  if (file.name.ends_with(".cm") || first == "Nodes" || first == "Connections")
    return Format::connection_matrix;
  const bool is_number = first.find_first_not_of("-0123456789") == std::string_view::npos;
  return is_number && lines.words().size() > 1 ? Format::smpi : Format::list;
}

std::vector<NamedText> read_listed(const NamedText& list) {
  const fs::path folder = fs::path(list.name).parent_path();
  std::vector<NamedText> files;
  std::size_t room = largest_schedule;
  for (Lines lines(list.text, list.name); lines.next_with_words();) {
    const fs::path listed = trim(lines.line());
    // smpirun puts them in a folder beside the list, and names them from wherever it was started.
    const fs::path own_folder = fs::path(list.name).filename() += "_files";
    const fs::path file =
        folder / (listed.parent_path().filename() == own_folder ? own_folder / listed.filename() : listed);
    if (std::error_code absent; !is_regular_file(file, absent)) {
      lines.fail(fmt::format(
          "this is no line of a GOAL schedule or an SMPI trace, and there is no file {}; paths in a "
          "list of traces are relative to the list",
          in_quotes(trim(lines.line()))));
    }
    files.push_back({file.string(), read_text(file, room)});
    room -= std::min(room, files.back().text.size());
  }
  return files;
}

/// Two that collide only make a buffer larger than it need be.
std::uint64_t key_of(core::Rank receiver, const core::Envelope& from) {
  return core::mix(core::mix(hash_of(from)) + static_cast<std::uint64_t>(receiver));
}

} // namespace

std::shared_ptr<const Schedule> read_schedule(const fs::path& file) {
  NamedText read{file.string(), read_text(file, largest_schedule)};
  return format_of(read) == Format::list ? parse_smpi(read_listed(read)) : parse_schedule(std::move(read));
}

std::shared_ptr<const Schedule> parse_schedule(NamedText file) {
  if (format_of(file) == Format::goal) return parse_goal(std::move(file));
  if (format_of(file) == Format::connection_matrix) return parse_connection_matrix(std::move(file));
  std::vector<NamedText> files;
  files.push_back(std::move(file));
  return parse_smpi(std::move(files));
}

void LargestSends::add(core::Rank sender, const core::Envelope& to, std::uint64_t size) {
  for (const core::Rank source : {sender, core::any_source}) {
    for (const core::WideTag tag : {to.tag, core::WideTag{core::any_tag}}) {
      std::uint64_t& largest = largest_[key_of(to.peer, {source, tag})];
      largest = std::max(largest, size);
    }
  }
}

std::uint64_t LargestSends::matching(core::Rank receiver, const core::Envelope& from) {
  const std::uint64_t* largest = largest_.find(key_of(receiver, from));
  return largest != nullptr ? *largest : 0;
}

} // namespace twinrail::scenarios
