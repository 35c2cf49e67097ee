#include "backends/verbs/registrations.hpp"

namespace twinrail::backends::verbs {
namespace {

using core::Access;
using core::Bytes;

constexpr std::size_t most_cached = 256;
constexpr unsigned remote_access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

} // namespace

// Messages

void Registrations::begin_message(Bytes message) {
  if (message.data != nullptr) messages_.emplace(Range::of(message).start, Message{Range::of(message)});
}

void Registrations::end_message(Range range) {
  const auto [first, last] = messages_.equal_range(range.start);
  const auto same =
      std::find_if(first, last, [&](const auto& each) { return each.second.range.end == range.end; });
  if (same != last) messages_.erase(same);
}

Registration Registrations::for_transfer(Bytes part, Access access) {
  const Range range = Range::of(part);
  const unsigned flags = access == Access::write ? IBV_ACCESS_LOCAL_WRITE : 0;
  const auto around =
      std::find_if(std::reverse_iterator(messages_.upper_bound(range.start)), messages_.rend(),
                   [&](const auto& each) { return each.second.range.contains(range); });
  Registration registration;
  if (around != messages_.rend()) {
    std::optional<Registration>& whole = around->second.by_access[static_cast<std::size_t>(access)];
    if (!whole) whole = region_for(around->second.range, flags).registration;
    registration = *whole;
  }
  // A part may still fit under the locked-memory limit.
  if (!registration) registration = region_for(range, flags).registration;
  failures_ += registration ? 0 : 1;
  return registration;
}

core::Key Registrations::expose(Bytes message, Access access) {
  if (message.data == nullptr || message.size > RemoteKey::largest_range) return 0;
  const Region region = region_for(Range::of(message), access == Access::write
                                                           ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE
                                                           : IBV_ACCESS_REMOTE_READ);
  if (!region.registration) {
    ++failures_;
    return 0;
  }
  // This end may get parts of it.
  begin_message(message);
  exposures_[region.key.key()] = {Range::of(message), region.registration};
  return region.key.key();
}

void Registrations::revoke(core::Key key) {
  const Registration& revoked = exposures_.at(key).registration;
  std::erase_if(cached_, [&](const Region& region) { return region.registration == revoked; });
  release(key);
  ++revokes_;
}

// The cache

Registrations::Region Registrations::region_for(Range range, unsigned flags) {
  if (auto cached = find_cached(range, flags)) return *cached;
  // The watch comes first, so that no change falls between the two.
  const bool needs_watch = !is_promised(range);
  const bool is_watched = needs_watch && monitor() != nullptr && monitor()->watch(range);
  Region region = make(range, flags);
  if (!region.registration) return region;
  if (needs_watch && !(is_watched && monitor()->is_private(range))) {
    unwatched_ += monitor() == nullptr ? 1 : 0;
    return region;
  }
  if (cached_.size() == most_cached) cached_.erase(cached_.begin());
  return cached_.emplace_back(std::move(region));
}

std::optional<Registrations::Region> Registrations::find_cached(Range range, unsigned flags) {
  const auto find = [&] {
    drop_stale();
    return std::find_if(cached_.rbegin(), cached_.rend(), [&](const Region& region) {
      const bool is_idle = region.registration.use_count() == 1;
      return region.range.contains(range) && region.flags == flags &&
             ((flags & remote_access) == 0 || is_idle);
    });
  };
  auto found = find();
  if (found != cached_.rend() && !is_promised(range)) {
    if (monitor() == nullptr || !monitor()->is_settled(range)) return std::nullopt;
    found = find();
  }
  if (found == cached_.rend()) return std::nullopt;
  std::rotate(cached_.rbegin(), found, found + 1);
  return cached_.back();
}

Registrations::Region Registrations::make(Range range, unsigned flags) {
  RemoteKey key = RemoteKey::for_region(range.start, revokes_);
  const auto attempt = [&] {
    // Relaxed ordering is safe, since the bytes are read only after a completion, which follows them.
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it was a pointer.
    return ibv_reg_mr_iova2(port_.domain(), reinterpret_cast<void*>(range.start), range.end - range.start,
                            (flags & remote_access) != 0 ? key.translate(range.start) : range.start,
                            flags | IBV_ACCESS_RELAXED_ORDERING);
  };
  ibv_mr* made = attempt();
  if (made == nullptr) {
    // Cached registrations count against the locked-memory limit too.
    cached_.clear();
    made = attempt();
  }
  if (made == nullptr) return {};
  ++made_;
  key.of_adapter = made->rkey;
  return {range, flags, Registration(made, ibv_dereg_mr), key};
}

// Staleness

bool Registrations::is_promised(Range range) const {
  const auto after = promised_.upper_bound(range.start);
  return after != promised_.begin() && std::prev(after)->second.contains(range);
}

UnmapMonitor* Registrations::monitor() {
  // In older kernels a fork can leave this process with copies of the pages that are registered.
  if (!monitor_)
    monitor_ = ibv_is_fork_initialized() != IBV_FORK_DISABLED ? UnmapMonitor::of_this_process() : nullptr;
  return monitor_->get();
}

void Registrations::on_freeing(Bytes memory) {
  promised_.erase(Range::of(memory).start);
  drop_overlapping(Range::of(memory));
}

void Registrations::drop_stale() {
  if (!monitor_ || *monitor_ == nullptr) return;
  for (const Range& changed : monitor()->changes_since(changes_seen_)) drop_overlapping(changed);
}

void Registrations::drop_overlapping(Range range) {
  std::erase_if(cached_, [&](const Region& region) { return region.range.overlaps(range); });
}

void Registrations::add_to(NetworkCounters& counters) const {
  counters.registrations += made_;
  counters.registration_failures += failures_;
  counters.uncached_registrations += unwatched_;
}

} // namespace twinrail::backends::verbs
