#include "core/link/credit_pacer.hpp"

namespace twinrail::core {

void CreditPacer::on_frame(Path path, Sequence position, std::uint64_t size, bool has_more) {
  if (path == Path::control) return;
  held_bytes_ += size;
  ++held_frames_;
  if (Sequence& newest = newest_[static_cast<std::size_t>(path)]; !precedes(position, newest)) {
    newest = position;
    peer_has_more_ = has_more;
  }
}

bool CreditPacer::pace(const Totals& freed, const Route& route, Agenda::Entry& channel) {
  if (returned_ == freed) return false;
  turn_.channel = &channel;
  // Frames are polled in bunches, so a rail that has been idle may return a few credits at once.
  const Time slack = burst_time(route) + route.jitter;
  if (!turn_.hook.is_linked()) turns_.waiting.push_back(turn_);

  const Totals before = returned_;
  while (turns_.waiting.front() == &turn_ && turns_.next_at <= env_.now) {
    ++returned_[returned_[0] != freed[0] ? 0 : 1];
    ++env_.counters.paced_credits;
    turns_.next_at = std::max(turns_.next_at, env_.now - slack) +
                     env_.policies.congestion_control->credit_spacing(route, take_mean_size());
    turns_.waiting.pop_front();
    if (returned_ != freed) turns_.waiting.push_back(turn_);
  }
  call_next();
  return returned_ != before;
}

bool CreditPacer::return_all(const Totals& freed) {
  returned_ = freed;
  held_bytes_ = held_frames_ = 0;
  const bool was_waiting = turn_.hook.is_linked();
  leave_turns();
  return was_waiting;
}

void CreditPacer::leave_turns() {
  if (!turn_.hook.is_linked()) return;
  turns_.waiting.remove(turn_);
  call_next();
}

std::uint64_t CreditPacer::take_mean_size() {
  constexpr std::uint64_t usual_packet = 4096;
  if (held_frames_ == 0) return usual_packet;
  const std::uint64_t size = held_bytes_ / held_frames_--;
  held_bytes_ -= size;
  return size;
}

void CreditPacer::call_next() const {
  const CreditTurns::Turn* next = turns_.waiting.front();
  if (next == nullptr) return;
  turns_.next_at <= env_.now ? env_.agenda.mark_ready(*next->channel)
                             : env_.agenda.wake_by(*next->channel, turns_.next_at);
}

} // namespace twinrail::core
