#include "backends/posix/unmap_monitor.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

namespace twinrail::backends {
namespace {

constexpr UnmapMonitor::Range all_memory{0, UINTPTR_MAX};

std::uintptr_t page_size() { return static_cast<std::uintptr_t>(getpagesize()); }

uffdio_range pages_of(UnmapMonitor::Range range) {
  const std::uintptr_t start = range.start - range.start % page_size();
  return {start, (range.end - start + page_size() - 1) / page_size() * page_size()};
}

} // namespace

std::shared_ptr<UnmapMonitor> UnmapMonitor::of_this_process() {
  static std::weak_ptr<UnmapMonitor> existing;
  if (auto monitor = existing.lock()) return monitor;
  // The last flag lets a user without privileges have one.
  Descriptor events(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY)));
  uffdio_api wanted{UFFD_API, UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMAP |
                                  UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_PAGEFAULT_FLAG_WP};
  if (ioctl(events.number(), UFFDIO_API, &wanted) != 0) return nullptr;
  auto monitor = std::make_shared<UnmapMonitor>(std::move(events));
  existing = monitor;
  return monitor;
}

UnmapMonitor::UnmapMonitor(Descriptor events)
    : events_(std::move(events)), stop_(eventfd(0, EFD_CLOEXEC)),
      page_flags_(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)) {
  // The program's signal handlers must not run on this thread.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  reader_ = std::thread(&UnmapMonitor::read_events, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

UnmapMonitor::~UnmapMonitor() {
  // A forked child may keep the descriptor open, and unmapping would then wait for a reader for ever.
  unwatch_all();
  eventfd_write(stop_.number(), 1);
  reader_.join();
}

void UnmapMonitor::unwatch_all() {
  for (const Range& range : watched_) {
    uffdio_range pages = pages_of(range);
    ioctl(events_.number(), UFFDIO_UNREGISTER, &pages);
  }
  watched_.clear();
  const std::scoped_lock held(lock_);
  log(all_memory);
}

bool UnmapMonitor::watch(Range range) {
  // Each range splits a mapping, and a process may have only so many.
  constexpr std::size_t most_watched = 4096;
  if (watched_.size() == most_watched) unwatch_all();
  watched_.push_back(range);
  // No page is ever write-protected, so in this mode there are no faults to handle.
  uffdio_register wanted{pages_of(range), UFFDIO_REGISTER_MODE_WP};
  return ioctl(events_.number(), UFFDIO_REGISTER, &wanted) == 0;
}

bool UnmapMonitor::is_private(Range range) const {
  constexpr std::uint64_t file_or_shared = std::uint64_t{1} << 61U;
  const uffdio_range pages = pages_of(range);
  std::vector<std::uint64_t> flags(pages.len / page_size());
  const std::size_t size = flags.size() * sizeof(flags[0]);
  const auto offset = static_cast<off_t>(pages.start / page_size() * sizeof(flags[0]));
  return pread(page_flags_.number(), flags.data(), size, offset) == static_cast<ssize_t>(size) &&
         std::ranges::none_of(flags, [](std::uint64_t page) { return (page & file_or_shared) != 0; });
}

bool UnmapMonitor::is_settled(Range range) const {
  // This changes nothing for a page that is present, and gives EAGAIN while an event is on its way.
  uffdio_zeropage first_page{pages_of({range.start, range.start + 1})};
  return ioctl(events_.number(), UFFDIO_ZEROPAGE, &first_page) != 0 && errno == EEXIST;
}

std::vector<UnmapMonitor::Range> UnmapMonitor::changes_since(std::uint64_t& position) {
  std::unique_lock held(lock_);
  if (position == logged_) return {};
  const auto log = log_;
  const std::uint64_t first = std::exchange(position, logged_);
  held.unlock();

  if (position - first > log.size()) return {all_memory};
  std::vector<Range> changes;
  for (std::uint64_t each = first; each < position; ++each) changes.push_back(log[each % log.size()]);
  return changes;
}

void UnmapMonitor::read_events() {
  std::array<pollfd, 2> waiting{{{events_.number(), POLLIN, 0}, {stop_.number(), POLLIN, 0}}};
  while (waiting[1].revents == 0) {
    poll(waiting.data(), waiting.size(), -1);
    // Reading lets the event's thread go on, so the lock keeps it from the log until that has the event.
    const std::scoped_lock held(lock_);
    for (uffd_msg event{}; read(events_.number(), &event, sizeof(event)) > 0;) {
      log(event.event == UFFD_EVENT_REMAP
              ? Range{event.arg.remap.from, event.arg.remap.from + event.arg.remap.len}
              : Range{event.arg.remove.start, event.arg.remove.end});
    }
  }
}

} // namespace twinrail::backends
