#include "reports/timeline/message_table.hpp"

#include <fmt/format.h>

#include "reports/csv.hpp"

namespace twinrail::reports::timeline {

std::string message_table(const History& history, const Slowdowns& slowdowns) {
  const RunSetup& setup = history.setup;
  std::vector<std::string> jobs(setup.jobs.size() + 1);
  std::ranges::transform(setup.jobs, jobs.begin(), csv_cell);
  std::vector<Index> order;
  for (Index index = 0; index < history.messages.size(); ++index) {
    if (history.messages[index].is_counted) order.push_back(index);
  }
  std::ranges::stable_sort(order, {}, [&](Index index) { return history.messages[index].posted; });

  std::string text = fmt::format("{}\n", message_table_heading);
  const auto end = std::back_inserter(text);
  for (const Index index : order) {
    const Message& message = history.messages[index];
    fmt::format_to(end, "{},{},{},{},{},", message.name.from, message.name.to, message.tag, message.size,
                   nanoseconds(message.posted));
    if (message.is_delivered()) fmt::format_to(end, "{}", nanoseconds(message.completed));
    text += ',';
    if (slowdowns[index] > 0) fmt::format_to(end, "{:.3f}", slowdowns[index]);
    fmt::format_to(end, ",{},{}\n", message.resends, jobs[setup.job_of(message.name.from)]);
  }
  return text;
}

} // namespace twinrail::reports::timeline
