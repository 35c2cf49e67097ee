#pragma once

#include <functional>
#include <vector>

#include "backends/host/devices.hpp"
#include "runtime/control/control_port.hpp"
#include "runtime/control/control_socket.hpp"

namespace twinrail::runtime {

/// A socket between the lead of a launched job and each other rank, and the steps that they take together
/// over those. All ranks must make the same calls in the same order. These throw Unavailable.
class RankSockets {
public:
  RankSockets(core::Rank rank, core::Rank ranks, core::Time timeout)
      : rank_(rank), ranks_(ranks), timeout_(timeout) {}

  /// On the lead. Returns where it listens and the key, for `connect`.
  std::string listen(const backends::DeviceWish& device);
  void connect(const std::string& invitation);
  void accept_all();

  /// The lead gets what each rank gave, and an empty text for one that is lost. Others get nothing.
  std::vector<std::string> gather(const std::string& own);
  /// Only the lead's argument counts.
  std::string scatter(const std::function<std::string(std::size_t rank)>& text_for);

  /// Off the lead, there is only the one to rank 0.
  ControlSocket& to(core::Rank rank) { return sockets_[static_cast<std::size_t>(rank)]; }
  /// Further steps leave it out.
  void lose(core::Rank rank);
  const std::vector<core::Rank>& lost() const { return lost_; }

private:
  void break_up(core::Rank cause);
  /// Calls `attend` until it returns no rank, and sleeps for `events` in between.
  void await_ranks(std::string_view what,
                   const std::function<std::vector<core::Rank>(std::vector<pollfd>& events)>& attend);

  core::Rank rank_;
  core::Rank ranks_;
  core::Time timeout_;
  std::uint64_t key_ = 0;
  std::vector<ControlPort> ports_;
  std::vector<ControlSocket> sockets_;
  std::vector<core::Rank> lost_;
};

} // namespace twinrail::runtime
