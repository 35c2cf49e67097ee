#pragma once

#include <functional>

#include "runtime/host/rank_info.hpp"
#include "runtime/mpirun/agent_messages.hpp"
#include "runtime/mpirun/launcher_process.hpp"

namespace twinrail::runtime {

/// The processes of an MPI program, as the twinrail that has launched them sees them. Nothing of them
/// outlives this object.
class ProgramJob {
public:
  struct Member {
    std::optional<backends::ByteStream> agent;
    std::optional<RankInfo> info;
    std::optional<Ending> ending;
    // Only in a simulation, from MPI_Init on.
    std::optional<backends::ByteStream> process;
    pid_t process_id = 0;
  };
  using Listener = std::function<void(core::Rank, const AgentMessage&)>;

  /// Returns once every rank has an agent that waits for its plan. Throws InputError and Unavailable.
  explicit ProgramJob(const scenarios::Scenario& scenario);
  ProgramJob(const ProgramJob&) = delete;
  ProgramJob& operator=(const ProgramJob&) = delete;
  ~ProgramJob();

  Member& member(core::Rank rank) { return members_[static_cast<std::size_t>(rank)]; }
  RankInfos rank_infos() const;
  void send(core::Rank rank, const AgentMessage& message);

  /// Takes in connections and what agents have to tell. It waits this long for that, or for one of
  /// `or_until`. Throws InputError or Unavailable if the program could not be started.
  void attend(std::chrono::milliseconds at_most, const Listener& listener = {},
              std::vector<pollfd> or_until = {});
  /// The first rank whose program ended early.
  std::optional<core::Rank> first_to_fail() const { return first_to_fail_; }
  bool all_ended() const { return endings_ == members_.size(); }

private:
  std::string listen_on_network();
  void await_agents();
  void accept_from(const backends::Descriptor& listener);
  void hear(core::Rank rank, const Listener& listener);
  [[noreturn]] void give_up(std::string_view problem) const;

  const scenarios::Scenario& scenario_;
  const scenarios::ProgramCommand& command_;
  std::uint64_t key_;
  std::vector<backends::Descriptor> listeners_;
  std::vector<Member> members_;
  std::size_t endings_ = 0;
  std::optional<core::Rank> first_to_fail_;
  std::optional<LauncherProcess>
      launcher_; ///< It is last, so that the launcher dies before it can see agents leave.
};

} // namespace twinrail::runtime
