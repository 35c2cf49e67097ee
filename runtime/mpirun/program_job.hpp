#pragma once

#include <functional>

#include "backends/posix/byte_stream.hpp"
#include "runtime/control/control_port.hpp"
#include "runtime/host/rank_info.hpp"
#include "runtime/mpirun/agent.hpp"
#include "runtime/mpirun/launcher_process.hpp"

namespace twinrail::runtime {

/// The processes of an MPI program, as the twinrail that has launched them sees them. Nothing of them
/// outlives this object.
class ProgramJob {
public:
  struct Member {
    std::optional<ControlSocket> agent;
    std::optional<RankInfo> info;
    std::optional<Ending> ending;
    // Only in a simulation, from MPI_Init on.
    std::optional<backends::ByteStream> process;
    pid_t process_id = 0;
  };
  using Listener = std::function<void(core::Rank, const ControlMessage&)>;

  /// Returns once every rank has an agent that waits for its plan. Throws InputError and Unavailable.
  explicit ProgramJob(const scenarios::Scenario& scenario);
  ProgramJob(const ProgramJob&) = delete;
  ProgramJob& operator=(const ProgramJob&) = delete;
  ~ProgramJob();

  Member& member(core::Rank rank) { return members_[static_cast<std::size_t>(rank)]; }
  RankInfos rank_infos() const;
  void send(core::Rank rank, const ControlMessage& message);

  /// Takes in connections and what agents have to tell. It waits this long for that, or for one of
  /// `or_until`. Throws InputError or Unavailable if the program could not be started.
  void attend(std::chrono::milliseconds at_most, const Listener& listener = {},
              std::vector<pollfd> or_until = {});
  /// Ends the connection to its agent. Unless its program had ended, `how` says what became of it.
  void lose(core::Rank rank, std::string_view how, const Listener& listener);
  /// The first rank whose program ended early.
  std::optional<core::Rank> first_to_fail() const { return first_to_fail_; }
  bool all_ended() const { return endings_ == members_.size(); }

private:
  std::string listen_on_network();
  void await_agents();
  void admit(ControlPort::Caller caller);
  void hear(core::Rank rank, const ControlMessage& message, const Listener& listener);
  [[noreturn]] void give_up(std::string_view problem) const;

  const scenarios::Scenario& scenario_;
  const scenarios::ProgramCommand& command_;
  std::uint64_t key_;
  std::vector<ControlPort> ports_;
  std::vector<Member> members_;
  std::size_t endings_ = 0;
  std::optional<core::Rank> first_to_fail_;
  std::optional<LauncherProcess>
      launcher_; ///< It is last, so that the launcher dies before it can see agents leave.
};

} // namespace twinrail::runtime
