#pragma once

#include <functional>
#include <vector>

#include "backends/job_board.hpp"
#include "backends/shm/segment.hpp"

namespace twinrail::backends::shm {

/// One rank's attachment to shared memory. Everything it does is a copy, so it never borrows a payload.
class ShmRail final : public core::Rail {
public:
  struct Config {
    core::Rank rank = 0;
    /// What the scheduler is told, so that it divides traffic as the scenario intends.
    core::Time latency{};
    double bandwidth = 0;
    std::function<bool(core::Rank)> reaches;
  };

  ShmRail(const Segment& segment, const JobBoard& board, Config config);

  std::optional<core::Route> connect(core::Rank peer) override;
  core::Posted try_send(const core::Outbound& frame) override;
  core::Posted try_write(const core::Outbound& frame, core::Key ring, std::uint32_t slot) override;
  core::Posted try_put(const core::Outbound& frame, core::RemoteAddress to) override;
  core::Posted try_get(core::Rank peer, core::RemoteAddress from, core::MutableBytes to,
                       core::Token token) override;
  core::Posted try_report(core::Rank peer, core::Bytes header) override;
  void poll(core::RailListener& listener) override;
  core::Key make_ring(core::Rank peer) override;
  core::Key expose(core::Rank peer, core::Bytes range) override;
  void revoke(core::Key key) override;
  void reopen(core::Rank peer, core::Epoch epoch) override;
  bool peer_is_busy(core::Rank peer) override;

  /// Grows whenever a poll finds something, so that a caller can tell when it is idle.
  std::uint64_t activity() const { return activity_; }
  /// Nobody rings the doorbell when room appears.
  bool awaits_room() const { return !awaiting_room_.empty(); }

private:
  struct Peer {
    Fifo frames;
    Fifo reports;
    JobBoard::Seat* seat = nullptr;
    core::Epoch epoch = 0;
    std::uint32_t write_mark = RingSlot::mark_before_first_lap(0);
    std::optional<std::uint64_t> last_report;
    bool connected = false;
    bool frames_were_full = false;
    bool reports_were_full = false;
  };

  struct Ring {
    core::Rank writer = 0;
    const std::byte* first_slot = nullptr;
    const std::byte* next_slot = nullptr;
    std::uint32_t mark = 0; ///< That the next slot will have.
  };

  Peer& peer_at(core::Rank rank) { return peers_[static_cast<std::size_t>(rank)]; }
  core::Posted turn_away(core::Rank peer, bool& was_full);
  Ring ring_at_start(core::Rank writer, std::size_t index);
  void poll_ring(Ring& ring, core::RailListener& listener);
  void poll_fifo(Fifo& fifo, bool holds_reports, core::RailListener& listener);
  void poll_room(core::RailListener& listener);
  void report_deaths(core::RailListener& listener);

  const Segment& segment_;
  const JobBoard& board_;
  Config config_;
  Fifo frames_;
  Fifo reports_;
  std::vector<Peer> peers_;
  std::vector<Ring> rings_;
  std::vector<core::Rank> awaiting_room_;
  std::vector<core::Key> free_keys_;
  std::vector<core::Rank> exposed_to_; ///< By position in the table of exposures.
  std::uint32_t deaths_reported_ = 0;
  std::uint64_t activity_ = 0;
};

} // namespace twinrail::backends::shm
