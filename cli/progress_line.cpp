#include "cli/progress_line.hpp"

#include <fmt/core.h>

#include <ostream>

#include "reports/units.hpp"

namespace twinrail::cli {
namespace {

constexpr std::string_view erase_line = "\r\033[K";

} // namespace

ProgressLine::~ProgressLine() {
  if (shown_at_ > 0) console_.err << erase_line << std::flush;
}

void ProgressLine::show(std::uint64_t done, double total) {
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
  if (!console_.err_is_terminal || seconds < std::max(1.0, shown_at_ + 0.1)) return;
  shown_at_ = seconds;
  console_.err << erase_line << fmt::format("{} after {:.0f} s", reports::count_of(done, noun_), seconds);
  if (const double fraction = static_cast<double>(done) / std::max(total, 1.0);
      done > 0 && total > 0 && fraction <= 1) {
    console_.err << fmt::format(": {:.0f}%, about {:.0f} s left", 100 * fraction,
                                seconds / fraction - seconds);
  }
  console_.err << std::flush;
}

} // namespace twinrail::cli
