#include "runtime/recording/trace_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "runtime/recording/stored_trace.hpp"
#include "scenarios/format/defaults.hpp"
#include "scenarios/format/load.hpp"
#include "twinrail/errors.hpp"
#include "twinrail/version.hpp"

namespace twinrail::runtime {
namespace {

namespace fs = std::filesystem;

trace::Opening opening_for(scenarios::Scenario scenario, std::uint32_t streams) {
  trace::Opening opening{"twinrail " TWINRAIL_VERSION, std::string(name_of(scenario.backend)), streams};
  for (scenarios::RailSpec& rail : scenario.rails) {
    // The trace has the file itself, and its path means nothing elsewhere.
    if (const auto* platform = std::get_if<models::PlatformFile>(&rail.topology))
      opening.platform = platform->text;
  }
  if (const auto schedule = schedule_of(scenario.workload)) opening.workload = schedule->text;
  opening.scenario = without_paths(resolved_json(scenario));
  opening.default_keys = scenario.inherited_default_keys.value_or(keys_at_default(scenario));
  return opening;
}

bool is_standard_output(const fs::path& path) {
  struct stat named {};
  struct stat output {};
  return stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
         named.st_dev == output.st_dev && named.st_ino == output.st_ino;
}

} // namespace

TraceFile::TraceFile(const scenarios::Scenario& scenario, std::uint32_t streams)
    : path_(scenario.trace_file.value()), result_keeps_hits_(scenario.keep_fault_hits) {
  std::error_code absent;
  if (!path_.has_filename())
    throw InputError(fmt::format("--record: {} is a folder; name a file in it", path_.string()));
  if (!fs::is_other(path_, absent)) require_replaceable_by_trace("--record", path_);
  if (!fs::is_character_file(path_, absent) && is_standard_output(path_))
    throw InputError("--record: standard output is where the summary goes; name a file");
  if (streams > 1 && fs::is_fifo(path_, absent))
    throw InputError("--record: ranks would write over each other in a pipe; name a file");
  // A device, a pipe or a descriptor cannot be renamed into place, and a link is meant to be followed.
  if ((!fs::exists(path_, absent) || fs::is_regular_file(path_, absent)) &&
      path_.parent_path() != "/proc/self/fd") {
    draft_ = path_ = fs::weakly_canonical(fs::absolute(path_), absent);
    draft_ += fmt::format(".{}.part", getpid());
    fs::create_directories(path_.parent_path(), absent);
  }
  file_ = backends::Descriptor(open((draft_.empty() ? path_ : draft_).c_str(),
                                    O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666));
  if (!file_.is_open())
    throw std::system_error(errno, std::generic_category(), "cannot write " + scenario.trace_file->string());
  try {
    append(first_block(opening_for(scenario, streams)));
  } catch (...) {
    fs::remove(draft_, absent);
    throw;
  }
}

TraceFile::TraceFile()
    : path_("a trace's spool"), file_(memfd_create("twinrail trace", MFD_CLOEXEC)), is_own_spool_(true) {
  fcntl(file_.number(), F_SETFL, O_APPEND);
}

TraceFile::TraceFile(const std::string& spool)
    : path_("a trace's spool"), file_(open(spool.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)) {}

std::string TraceFile::spool_path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_.number()); }

TraceFile::~TraceFile() {
  std::error_code published;
  fs::remove(draft_, published);
}

void TraceFile::publish() const {
  std::error_code error;
  fs::rename(draft_, path_, error);
  // It is gone if another rank came first.
  if (error && error != std::errc::no_such_file_or_directory)
    throw std::system_error(error, "cannot write " + path_.string());
}

void TraceFile::append(std::string_view blocks) const {
  // In one piece, so that other processes' blocks come before or after. Only a full disk takes less.
  const ssize_t written = ::write(file_.number(), blocks.data(), blocks.size());
  if (written != std::ssize(blocks))
    throw std::system_error(written < 0 ? errno : ENOSPC, std::generic_category(),
                            "cannot write " + path_.string());
}

void TraceFile::finish(reports::Result& result, const std::vector<std::string>& crashes) const {
  append(trace::last_block({to_json(result), crashes}));
  publish();
  result.details.reset();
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

void TraceFile::drop_torn_block() const {
  if (!is_own_spool_) return;
  const off_t end = lseek(file_.number(), 0, SEEK_END);
  constexpr off_t head_size = sizeof(trace::BlockHead);
  off_t whole = taken_;
  for (trace::BlockHead head;
       pread(file_.number(), &head, head_size, whole) == head_size && whole + head_size + head.size <= end;)
    whole += head_size + head.size;
  if (ftruncate(file_.number(), whole) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

void TraceStream::flush_if_stale(core::Time now) {
  constexpr core::Time longest_unflushed = std::chrono::milliseconds(100);
  if (now < flushed_at_ + longest_unflushed) return;
  flushed_at_ = now;
  writer_.flush();
}

} // namespace twinrail::runtime
