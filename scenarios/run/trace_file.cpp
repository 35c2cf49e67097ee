#include "scenarios/run/trace_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include "reports/files.hpp"
#include "scenarios/input_error.hpp"
#include "scenarios/load.hpp"
#include "scenarios/replay/stored_trace.hpp"

namespace twinrail::scenarios {
namespace {

namespace fs = std::filesystem;
namespace trace = reports::trace;

trace::Opening opening_for(Scenario scenario, std::uint32_t streams) {
  trace::Opening opening{"twinrail " TWINRAIL_VERSION, std::string(name_of(scenario.backend)), streams};
  for (RailSpec& rail : scenario.rails) {
    // The trace has the file itself, and its path means nothing elsewhere.
    if (const auto* platform = std::get_if<models::PlatformFile>(&rail.topology))
      opening.platform = reports::read_file(platform->path);
  }
  opening.scenario = without_platform_path(resolved_json(scenario));
  return opening;
}

} // namespace

TraceFile::TraceFile(const Scenario& scenario, std::uint32_t streams)
    : path_(scenario.trace_file.value()), result_keeps_hits_(scenario.keep_fault_hits) {
  std::error_code absent;
  if (!path_.has_filename())
    throw InputError(fmt::format("--record: {} is a folder; name a file in it", path_.string()));
  if (fs::is_directory(path_, absent) ||
      (fs::is_regular_file(path_, absent) && !fs::is_empty(path_, absent) && !begins_as_trace(path_)))
    throw InputError(
        fmt::format("--record would replace {}, which is no trace; choose another name", path_.string()));
  if (streams > 1 && fs::is_fifo(path_, absent))
    throw InputError("--record: ranks would write over each other in a pipe; name a file");
  // A device or a pipe cannot be renamed into place, and a link is meant to be followed.
  if (!fs::exists(path_, absent) || fs::is_regular_file(path_, absent)) {
    draft_ = path_ = fs::weakly_canonical(fs::absolute(path_), absent);
    draft_ += fmt::format(".{}.part", getpid());
    fs::create_directories(path_.parent_path(), absent);
  }
  file_ = backends::Descriptor(open((draft_.empty() ? path_ : draft_).c_str(),
                                    O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666));
  if (!file_.is_open())
    throw std::system_error(errno, std::generic_category(), "cannot write " + scenario.trace_file->string());
  append(first_block(opening_for(scenario, streams)));
}

TraceFile::TraceFile() : path_("a trace's spool"), file_(memfd_create("twinrail trace", MFD_CLOEXEC)) {
  fcntl(file_.number(), F_SETFL, O_APPEND);
}

TraceFile::~TraceFile() {
  std::error_code published;
  fs::remove(draft_, published);
}

void TraceFile::publish() const {
  std::error_code by_another_rank;
  fs::rename(draft_, path_, by_another_rank);
}

void TraceFile::append(std::string_view blocks) const {
  // In one piece, so that other processes' blocks come before or after. Only a full disk takes less.
  const ssize_t written = ::write(file_.number(), blocks.data(), blocks.size());
  if (written != std::ssize(blocks))
    throw std::system_error(written < 0 ? errno : ENOSPC, std::generic_category(),
                            "cannot write " + path_.string());
}

void TraceFile::finish(reports::Result& result, const std::vector<std::string>& crashes) const {
  append(trace::last_block({result, crashes}));
  publish();
  for (reports::FaultUse& fault : result.faults) {
    if (!result_keeps_hits_) fault.hits.clear();
  }
}

std::string TraceFile::take_spooled() {
  constexpr off_t most = off_t{4} << 20U;
  std::string blocks(static_cast<std::size_t>(std::min(lseek(file_.number(), 0, SEEK_END) - taken_, most)),
                     '\0');
  blocks.resize(static_cast<std::size_t>(
      std::max<ssize_t>(0, pread(file_.number(), blocks.data(), blocks.size(), taken_))));
  blocks.resize(trace::whole_blocks(blocks));
  taken_ += std::ssize(blocks);
  fallocate(file_.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, taken_);
  return blocks;
}

void TraceStream::write(trace::BlockHead::Type type) {
  const auto sequence = static_cast<std::uint32_t>(page_.state >> 32U);
  file_.append(compressor_.block({.type = type, .stream = number_, .sequence = sequence},
                                 {page_.bytes.data(), used()}));
  page_.state = (sequence + std::uint64_t{1}) << 32U;
}

void TraceStream::flush() {
  if (used() > 0) write(trace::BlockHead::Type::events);
}

} // namespace twinrail::scenarios
