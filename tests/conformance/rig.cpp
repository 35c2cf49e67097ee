#include "conformance/rig.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <deque>
#include <thread>

#include "backends/child_process.hpp"
#include "backends/networks.hpp"
#include "backends/shm/shm_rail.hpp"
#include "models/sim_rail.hpp"

namespace twinrail::test {
namespace {

using namespace std::chrono_literals;
using core::Rank;

class SimulatedRig final : public Rig, private models::SimHost {
public:
  explicit SimulatedRig(const models::RailModel& model)
      : platform_(events_, std::array{model}, ranks), fabric_{events_, platform_,   0,
                                                              model,   usual_needs, nodes_} {
    for (Rank rank = 0; rank < ranks; ++rank)
      rails_.emplace_back(fabric_, rank, static_cast<SimHost&>(*this));
  }

  core::Rail& rail(Rank rank) override { return rails_[static_cast<std::size_t>(rank)]; }
  void kill(Rank rank) override { rails_[static_cast<std::size_t>(rank)].kill(); }

private:
  void wake() override {}
  void let_time_pass() override {
    platform_.run();
    clock = events_.now();
    EXPECT(fabric_.overrun.empty());
  }

  std::array<models::Node, ranks> nodes_{0, 1, 2};
  models::EventQueue events_;
  models::Platform platform_;
  models::SimFabric fabric_;
  std::deque<models::SimRail> rails_;
};

} // namespace

Data pattern(std::size_t size, std::uint64_t seed) {
  Data data(size);
  for (std::size_t at = 0; at < size; at += sizeof(seed)) {
    const std::uint64_t word = core::mix(core::mix(seed) + at + 1);
    std::memcpy(&data[at], &word, std::min(sizeof(word), size - at));
  }
  return data;
}

void expect(bool holds, const char* what, int line) {
  if (!holds) throw std::runtime_error(fmt::format("line {}: expected {}", line, what));
}

void check_apart(const std::function<void()>& check) {
  backends::ChildProcess child([&] {
    check();
    return std::string();
  });
  while (!child.ended()) backends::ChildProcess::wait_for_any(std::array{&child}, 1s);
  CHECK_MESSAGE(child.succeeded(), child.describe_end());
}

void Heard::on_frame(const core::Inbound& frame) {
  const auto copy = [](core::Bytes bytes) {
    return bytes.data != nullptr ? Data(bytes.data, bytes.data + bytes.size) : Data();
  };
  frames.push_back({frame.peer, copy(frame.header), copy(frame.payload), frame.payload.size});
  on_news();
}

void Heard::on_freed(Rank /*peer*/, core::Path path) {
  ++freed[static_cast<std::size_t>(path)];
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
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  for (; !holds(); poll_all()) expect(std::chrono::steady_clock::now() < deadline, "this to come true", line);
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

std::unique_ptr<Rig> simulated_rig(const models::RailModel& model) {
  return std::make_unique<SimulatedRig>(model);
}

RealRig::RealRig(backends::RailKind kind, const backends::RailSettings& settings,
                 const core::RailNeeds& needs)
    : board_({ranks, backends::JobBoard::new_key()}) {
  const auto segment = std::make_shared<backends::shm::Segment>(ranks, needs);
  segment_ = segment;
  for (Rank rank = 0; rank < ranks; ++rank) {
    board_.seat(rank).pid = getpid();
    const backends::RailConfig config{
        .rank = rank, .needs = needs, .latency = 1us, .bandwidth = 1e9, .settings = settings};
    rails_.push_back(kind == backends::RailKind::shm
                         ? std::make_unique<backends::shm::ShmRail>(*segment, board_, config)
                         : open_network_rail(kind, board_, config));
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

} // namespace twinrail::test
