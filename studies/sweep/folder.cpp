#include <fcntl.h>
#include <fmt/core.h>

#include <fstream>
#include <sys/file.h>

#include "reports/files.hpp"
#include "studies/sweep/folder.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::studies {
namespace {

namespace fs = std::filesystem;

constexpr const char* plan_name = "sweep.json";

bool is_journal(const fs::path& file) {
  return file.filename().string().starts_with("runs.") && file.extension() == ".jsonl";
}

} // namespace

bool holds_sweep(const fs::path& folder) {
  std::error_code absent;
  return exists(folder / plan_name, absent);
}

reports::SweepPlan read_sweep_plan(const fs::path& folder) {
  if (auto plan = reports::parse_sweep_plan(reports::read_file(folder / plan_name))) return *plan;
  throw InputError(
      fmt::format("{}: this is not the plan of a sweep that this twinrail reads; choose another folder",
                  (folder / plan_name).string()));
}

void claim_for_sweep(const fs::path& folder, const reports::SweepPlan& plan) {
  const std::string text = to_json(plan);
  if (std::error_code absent; !holds_sweep(folder)) {
    for (const fs::path& file : fs::directory_iterator(folder, absent)) {
      // Another shard may have begun meanwhile.
      if ((is_journal(file) || file.filename() == "results.csv" || file.filename() == "means.csv") &&
          !holds_sweep(folder))
        throw InputError(
            fmt::format("{} is not of this sweep; choose another folder, or remove it", file.string()));
    }
    return reports::write_file(folder / plan_name, text);
  }
  const reports::SweepPlan stored = read_sweep_plan(folder);
  if (to_json(stored) == text) return;
  if (stored.written_by != plan.written_by)
    throw InputError(fmt::format("{} holds runs of {}, which cannot be averaged with those of {}; "
                                 "`twinrail report` opens it, and new runs need another folder",
                                 folder.string(), stored.written_by, plan.written_by));
  throw InputError(
      fmt::format("{} holds the runs of another sweep, or of this one before its scenario changed; choose "
                  "another folder, or remove that one",
                  folder.string()));
}

void read_journals(const fs::path& folder, reports::SweepTable& table,
                   const std::function<void(std::uint64_t, const std::string&)>& on_new) {
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    if (!is_journal(file)) continue;
    std::ifstream journal(file, std::ios::binary);
    std::uint64_t number = 1;
    // A last line without its end is being written, or was when its process died.
    for (std::string line; std::getline(journal, line) && !journal.eof(); ++number) {
      const std::size_t before = table.rows().size();
      const auto run = table.add(line);
      if (!run)
        throw InputError(
            fmt::format("{}:{}: this is no run of the sweep; remove the line, and it is run again",
                        file.string(), number));
      if (on_new && table.rows().size() > before) on_new(*run, line);
    }
  }
}

void write_sweep_tables(const fs::path& folder, const reports::SweepTable& table) {
  std::vector<reports::AxisNumbers> axes;
  for (const Axis& axis : table.plan.axes) axes.push_back(numbers_of(axis));
  reports::write_file(folder / "results.csv", results_csv(table, axes));
  reports::write_file(folder / "means.csv", means_csv(table, axes));
  reports::write_file(folder / "result.json", to_json(table));
}

Journal::Journal(const fs::path& folder, Shard shard)
    : path_(folder / fmt::format("runs.{}-of-{}.jsonl", shard.index, shard.count)),
      file_(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (!file_.is_open())
    throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());

  // A cluster's file system may have no locks, which is no error.
  if (flock(file_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw InputError(
        fmt::format("{}: another process is writing it; wait for that one, or give each its own --shard",
                    path_.string()));

  // Cut off a line that was left half written.
  off_t end = lseek(file_.number(), 0, SEEK_END);
  for (char last = 0; end > 0 && pread(file_.number(), &last, 1, end - 1) == 1 && last != '\n';) --end;
  if (ftruncate(file_.number(), end) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

void Journal::append(const std::string& line) const {
  const std::string whole = line + '\n';
  if (const ssize_t written = write(file_.number(), whole.data(), whole.size()); written != std::ssize(whole))
    throw std::system_error(written < 0 ? errno : ENOSPC, std::generic_category(),
                            "cannot write " + path_.string());
}

} // namespace twinrail::studies
