#include "backends/conformance/rig.hpp"

#include <fmt/core.h>

#include <thread>

#include "backends/factory/network_rails.hpp"
#include "backends/shm/shm_rail.hpp"

namespace twinrail::backends::conformance {

using namespace std::chrono_literals;
using core::Rank;

Data pattern(std::size_t size, std::uint64_t seed) {
  Data data(size);
  for (std::size_t at = 0; at < size; at += sizeof(seed)) {
    const std::uint64_t word = core::mix(core::mix(seed) + at + 1);
    std::memcpy(&data[at], &word, std::min(sizeof(word), size - at));
  }
  return data;
}

void expect(bool holds, const char* what, int line) {
  if (!holds) throw std::runtime_error(fmt::format("expected {}, at line {} of the suite", what, line));
}

void RailEvents::on_frame(const core::Inbound& frame) {
  const auto copy = [](core::Bytes bytes) {
    return bytes.data != nullptr ? Data(bytes.data, bytes.data + bytes.size) : Data();
  };
  frames.push_back({frame.peer, copy(frame.header), copy(frame.payload), frame.payload.size});
  on_news();
}

void Rig::poll_all() {
  let_time_pass();
  for (Rank rank = 0; rank < ranks; ++rank) {
    if (is_away_[static_cast<std::size_t>(rank)]) continue;
    rail(rank).poll(heard(rank));
    on_polled(rank);
  }
}

void Rig::until(const std::function<bool()>& holds, int line) {
  const auto deadline = std::chrono::steady_clock::now() + time_limit_;
  for (; !holds(); poll_all())
    expect(std::chrono::steady_clock::now() < deadline, "a frame or other news that never came", line);
}

void Rig::settle() {
  for (int round = 0; round < 500; ++round) poll_all();
}

core::Posted Rig::post(Rank rank, const std::function<core::Posted()>& attempt) {
  for (;;) {
    const std::size_t rooms = heard(rank).rooms;
    if (const core::Posted posted = attempt(); posted != core::Posted::full) return posted;
    until([&] { return heard(rank).rooms > rooms; });
  }
}

RailConfig Subject::config_for(Rank rank) const {
  return {.rank = rank,
          .needs = needs,
          .latency = 1us,
          .bandwidth = 1e9,
          .settings = settings,
          .devices = devices,
          .default_device = default_device};
}

RealRig::RealRig(const Subject& subject)
    : Rig(subject.time_limit, subject.needs), board_({ranks, JobBoard::new_key()}) {
  const auto segment = std::make_shared<shm::Segment>(ranks, needs);
  segment_ = segment;
  for (Rank rank = 0; rank < ranks; ++rank) {
    board_.seat(rank).pid = getpid();
    rails_.push_back(subject.kind == RailKind::shm
                         ? std::make_unique<shm::ShmRail>(*segment, board_, subject.config_for(rank))
                         : open_network_rail(subject.kind, board_, subject.config_for(rank)));
  }
}

void RealRig::unplug(Rank rank) {
  set_away(rank, true);
  rails_[static_cast<std::size_t>(rank)].reset();
}

void RealRig::kill(Rank rank) {
  unplug(rank);
  board_.declare_dead(rank);
}

void RealRig::let_time_pass() {
  for (Rank rank = 0; rank < ranks; ++rank) {
    if (!rails_[static_cast<std::size_t>(rank)]) on_polled(rank);
  }
  std::this_thread::sleep_for(100us);
}

} // namespace twinrail::backends::conformance
