#pragma once

#include <functional>

#include "backends/rail/real_rail.hpp"

namespace twinrail::backends::conformance {

using Data = std::vector<std::byte>;

/// Differs from place to place and from seed to seed.
Data pattern(std::size_t size, std::uint64_t seed);
inline core::Bytes view(const Data& data) { return {data.data(), data.size()}; }

/// Throws std::runtime_error unless it holds.
void expect(bool holds, const char* what, int line = __builtin_LINE());
#define EXPECT(...) ::twinrail::backends::conformance::expect((__VA_ARGS__), #__VA_ARGS__)

/// What one rank's rail has told it.
struct RailEvents final : core::RailListener {
  struct Frame {
    core::Rank peer = 0;
    Data header;
    Data payload;
    std::uint64_t payload_size = 0;
  };

  void on_frame(const core::Inbound& frame) override;
  void on_discarded(const core::Discarded& /*frame*/) override { expect(false, "no frame to be discarded"); }
  void on_sent(core::Rank /*peer*/, core::TransferId id) override { sent.push_back(id); }
  void on_got(core::Rank /*peer*/, core::TransferId id) override { got.push_back(id); }
  void on_room(core::Rank /*peer*/) override { ++rooms; }
  void on_failure(core::Rank peer) override { failures.push_back(peer); }
  void on_peer_gone(core::Rank peer) override { gone.push_back(peer); }

  std::vector<Frame> frames;
  std::vector<core::TransferId> sent;
  std::vector<core::TransferId> got;
  std::size_t rooms = 0;
  std::vector<core::Rank> failures;
  std::vector<core::Rank> gone;
  /// Called after each frame has been noted.
  std::function<void()> on_news = [] {};
};

/// Three ranks' attachments to one rail, all driven from one thread.
class Rig {
public:
  static constexpr core::Rank ranks = 3;
  static constexpr core::RailNeeds usual_needs{
      .receive_buffers = 8, .buffer_payload = 100'000, .rings = 2, .ring_slots = 4, .slot_payload = 1000};

  static constexpr std::chrono::seconds usual_time_limit{60};

  explicit Rig(std::chrono::seconds time_limit = usual_time_limit,
               const core::RailNeeds& own_needs = usual_needs)
      : needs(own_needs), time_limit_(time_limit) {}
  virtual ~Rig() = default;
  virtual core::Rail& rail(core::Rank rank) = 0;
  /// Its process ends, and the job knows.
  virtual void kill(core::Rank rank) = 0;

  RailEvents& heard(core::Rank rank) { return heard_[static_cast<std::size_t>(rank)]; }
  /// From now on it does not poll, or does again.
  void set_away(core::Rank rank, bool is_away) { is_away_[static_cast<std::size_t>(rank)] = is_away; }

  /// Polls until the condition holds. Throws if that takes longer than any working rail would need.
  void until(const std::function<bool()>& holds, int line = __builtin_LINE());
  /// Polls for long enough that what is under way would arrive.
  void settle();
  /// Repeats the attempt each time that `rank` is told of room, for as long as it answers `full`.
  core::Posted post(core::Rank rank, const std::function<core::Posted()>& attempt);

  const core::RailNeeds needs;

protected:
  virtual void let_time_pass() = 0;
  virtual void on_polled(core::Rank /*rank*/) {}

private:
  void poll_all();

  std::chrono::seconds time_limit_;
  std::array<RailEvents, ranks> heard_;
  std::array<bool, ranks> is_away_{};
};

/// A real rail to try.
struct Subject {
  RailKind kind = RailKind::shm;
  RailSettings settings;
  std::vector<DeviceWish> devices{1};
  std::chrono::seconds time_limit = Rig::usual_time_limit;
  core::RailNeeds needs = Rig::usual_needs;
  DefaultDevice default_device;

  RailConfig config_for(core::Rank rank) const;
};

class RealRig final : public Rig {
public:
  explicit RealRig(const Subject& subject);

  core::Rail& rail(core::Rank rank) override { return real_rail(rank); }
  RealRail& real_rail(core::Rank rank) { return *rails_[static_cast<std::size_t>(rank)]; }
  const JobBoard& board() const { return board_; }
  void kill(core::Rank rank) override;
  /// Its rail is closed, and the job does not know.
  void unplug(core::Rank rank);

private:
  void let_time_pass() override;
  void on_polled(core::Rank rank) override { ++board_.seat(rank).polls; }

  JobBoard board_;
  std::shared_ptr<void> segment_;
  std::vector<std::unique_ptr<RealRail>> rails_;
};

} // namespace twinrail::backends::conformance
