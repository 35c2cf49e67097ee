#pragma once

// Endpoints joined by in-memory rails, under a clock that the test drives. No simulator is involved.

#include <deque>
#include <functional>
#include <map>

#include "core/endpoint/endpoint.hpp"
#include "core/wire.hpp"

namespace twinrail::test {

using namespace core;
using namespace std::chrono_literals;
using Data = std::vector<std::byte>;

struct Packet {
  Rank from = 0;
  Rank to = 0;
  RailIndex rail = 0;
  std::optional<Path> path; ///< None for a frame that needs no credit.
  Epoch epoch = 0;
  Data header;
  Data payload; ///< Empty if the buffer stores no bytes.
  std::uint64_t payload_size = 0;

  Prefix prefix() const;
};

enum class Fate : std::uint8_t { deliver, lose, repeat, delay, corrupt_header, corrupt_payload, discard };

struct RailSetup {
  RailParameters parameters;
  std::uint32_t exclusivity = 0;
  Route route{1us, 1e9, {}, true, true};
  /// Transfers read their payload and complete at the next poll, and not at once.
  bool borrows = false;
  /// The rail answers "full" while this many frames wait for the receiver.
  std::size_t capacity = SIZE_MAX;
  bool refuses_single_copy = false;
};

struct Setup {
  Rank ranks = 2;
  Parameters parameters;
  std::vector<RailSetup> rails{{}};
  std::string scheduler = "weighted";
  std::function<void(Policies&)> install_policies = [](Policies& /*policies*/) {};
  std::uint32_t least_active_peers = EndpointConfig().least_active_peers;

  RailParameters& rail() { return rails.front().parameters; }
};

class TestRail;

class TestNetwork {
public:
  explicit TestNetwork(Setup setup = {});
  TestNetwork(const TestNetwork&) = delete;
  TestNetwork& operator=(const TestNetwork&) = delete;
  ~TestNetwork();

  Endpoint& operator[](Rank rank) { return *endpoints_[static_cast<std::size_t>(rank)]; }
  Time now() const { return now_; }
  /// Summed over all ranks.
  std::uint64_t count(std::uint64_t Counters::*counter) const;

  /// One turn for each rank that is awake: a microsecond later or, with nothing in flight, at the next timer.
  void step(Time at_most = never);
  void run_for(Time duration);
  /// Fails the test if the request does not complete within two simulated minutes.
  Status wait(Rank rank, RequestId request);
  /// Runs until everything is acked, then checks that nothing has leaked and no credit is missing.
  void settle();
  /// Sends and receives one message of recognisable bytes, and checks them.
  void transfer(Rank sender, Rank receiver, std::size_t size, SendMode mode = SendMode::standard);

  void report_failure(Rank at, RailIndex index, Rank peer);
  void mend(Rank at, RailIndex index);
  void report_death(Rank at, RailIndex index, Rank peer);

  /// Asked as each frame is handed over.
  std::function<Fate(const Packet&)> fate = [](const Packet& /*packet*/) { return Fate::deliver; };
  /// Asked as the bytes of each put and get land, to flip a bit of them.
  std::function<bool()> corrupts_direct_copy = [] { return false; };
  /// Asked for each get on a rail that borrows. One that hangs ends only when its link is reopened.
  std::function<bool(RailIndex)> gets_hang = [](RailIndex /*rail*/) { return false; };
  /// Asked for each ack frame. If so, the rail answers "full".
  std::function<bool(Rank)> turns_ack_away = [](Rank /*sender*/) { return false; };
  /// Ranks that take no turns, as if computing.
  std::vector<Rank> asleep;
  std::vector<Packet> log;
  Time delay = 10us;

private:
  friend TestRail;
  TestRail& rail(Rank rank, RailIndex index);
  bool is_awake(Rank rank) const { return std::find(asleep.begin(), asleep.end(), rank) == asleep.end(); }

  Setup setup_;
  std::vector<std::unique_ptr<TestRail>> rails_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
  Time now_{};
};

Data pattern(std::size_t size, unsigned seed = 1);
inline SendBuffer from(const Data& data) { return {data.data(), data.size()}; }
inline ReceiveBuffer into(Data& data) { return {data.data(), data.size()}; }

} // namespace twinrail::test
