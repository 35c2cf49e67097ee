#include "runtime/mpirun/program_job.hpp"

#include <fmt/core.h>

#include "backends/launch/job_board.hpp"
#include "backends/launch/launcher.hpp"
#include "backends/posix/child_process.hpp"
#include "backends/posix/limits.hpp"
#include "runtime/mpirun/mpi_settings.hpp"
#include "scenarios/format/device_choice.hpp"
#include "twinrail/errors.hpp"
#include "twinrail/version.hpp"

namespace twinrail::runtime {
namespace {

using namespace std::chrono_literals;
using core::Rank;

const scenarios::ProgramCommand& command_of(const scenarios::Scenario& scenario) {
  if (scenario.command) return *scenario.command;
  throw InputError(fmt::format("{}: it is for the MPI program {}, and a file alone never starts a program; "
                               "name the program and its arguments after --",
                               scenario.source, std::get<scenarios::MpiProgram>(scenario.workload).name));
}

/// Only this user may enter it, and so reach the socket in it.
std::filesystem::path make_private_folder() {
  std::error_code absent;
  std::string name = std::filesystem::temp_directory_path(absent) / "twinrail.XXXXXX";
  constexpr std::size_t longest_name = 80;
  if (absent || name.size() > longest_name || mkdtemp(name.data()) == nullptr)
    throw Unavailable(
        "cannot make a folder for the job's socket; set TMPDIR to a short path that you may write to");
  return std::filesystem::absolute(name);
}

} // namespace

ProgramJob::ProgramJob(const scenarios::Scenario& scenario)
    : scenario_(scenario), command_(command_of(scenario)), key_(backends::JobBoard::new_key()),
      members_(static_cast<std::size_t>(scenario.ranks)) {
  const std::filesystem::path agent = mpi_folder() / "twinrail-agent";
  if (!exists(agent))
    throw Unavailable(
        fmt::format("{} is missing; MPI programs need a build with -DTWINRAIL_OFI=ON", agent.string()));
  backends::allow_many_open_files();
  const std::string on_network = listen_on_network();
  const std::filesystem::path folder = make_private_folder();
  const std::string socket = folder / "socket";
  ports_.emplace_back(socket);

  Environment environment = launcher_settings(scenario, folder, on_network.empty());
  environment[job_variable] =
      fmt::format("{} {} {}", key_, on_network.empty() ? "none 0" : on_network, socket);
  unsetenv(job_variable);
  launcher_.emplace(LauncherProcess::Setup{command_.launcher.value_or("mpirun"),
                                           {"-n", std::to_string(scenario.ranks), agent},
                                           environment,
                                           folder,
                                           command_.shows_output});
  await_agents();

  // The launcher never sees the arguments, since it would take some of them for its own.
  for (Rank rank = 0; rank < scenario.ranks; ++rank) {
    for (const std::string& argument : command_.arguments)
      send(rank, {ControlMessage::Type::argument, argument});
    for (const auto& [name, value] : program_settings(scenario))
      send(rank, {ControlMessage::Type::setting, fmt::format("{}={}", name, value)});
  }
}

// A launcher whose ranks leave without MPI_Finalize complains at length, so then it is killed instead. Either
// way it gets time to pass on the program's last output.
ProgramJob::~ProgramJob() {
  const auto has_finalized = [](const Member& each) {
    return each.ending && each.ending->stage == Stage::finalized;
  };
  if (std::ranges::all_of(members_, has_finalized)) {
    members_.clear();
    launcher_->wait_status(5s);
  } else if (command_.shows_output) {
    launcher_->wait_status(200ms);
  }
}

/// Returns the address and the port, or nothing if no rank can be on another node. A job that may span nodes
/// shows it by naming a launcher or a device.
std::string ProgramJob::listen_on_network() {
  const auto rail = std::ranges::find_if(
      scenario_.rails, [](const scenarios::RailSpec& each) { return each.kind != scenarios::RailKind::shm; });
  if (scenario_.backend == scenarios::Backend::sim || rail == scenario_.rails.end()) return "";
  const std::vector<backends::Device> interfaces = backends::list_interfaces();
  if (command_.device.is_stated())
    return ports_.emplace_back(*interfaces[choose_device(interfaces, command_.device, {})].address).address();
  backends::DeviceWish wish =
      scenarios::devices_wanted(rail->device, backends::Placement::host_name(), 0).front();
  if (!command_.launcher && !wish.is_stated()) return "";

  // An adapter's name, such as mlx5_0, is no interface's.
  if (std::ranges::count(interfaces, wish.name, &backends::Device::name) == 0) wish.name.clear();
  if (!wish.is_stated() && names_of_usable(interfaces).empty()) return "";
  const backends::IpAddress ip =
      *interfaces[choose_device(interfaces, wish, {.prefers_loopback = false})].address;
  return ip.is_loopback() ? "" : ports_.emplace_back(ip).address();
}

void ProgramJob::give_up(std::string_view problem) const {
  const std::string output = launcher_->hidden_output();
  throw Unavailable(fmt::format("the launcher ({}) {}{}{}", command_.launcher.value_or("mpirun"), problem,
                                output.empty() ? "" : "\n", output));
}

void ProgramJob::await_agents() {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::milliseconds>(command_.timeout);
  for (;; attend(20ms)) {
    const auto absent = std::ranges::find_if(members_, [](const Member& each) { return !each.info; });
    if (absent == members_.end()) return;
    if (const auto status = launcher_->wait_status()) {
      give_up(fmt::format("{} before it had started rank {}; {}", backends::describe_wait_status(*status),
                          absent - members_.begin(),
                          backends::Launcher::offers_pmix()
                              ? "twinrail starts it, so do not start twinrail with a launcher"
                              : "install an MPI, or name its launcher with --mpirun"));
    }
    if (std::chrono::steady_clock::now() > deadline) {
      give_up(fmt::format("did not start rank {} within {:g} s; check it, or raise --launch-timeout",
                          absent - members_.begin(), core::to_seconds(command_.timeout)));
    }
  }
}

RankInfos ProgramJob::rank_infos() const {
  RankInfos infos;
  for (const Member& each : members_) infos.push_back(*each.info);
  return infos;
}

void ProgramJob::send(Rank rank, const ControlMessage& message) {
  if (auto& agent = member(rank).agent) agent->send(message);
}

void ProgramJob::attend(std::chrono::milliseconds at_most, const Listener& listener,
                        std::vector<pollfd> or_until) {
  std::vector<pollfd> events;
  for (const Member& each : members_) events.push_back(each.agent ? each.agent->events() : pollfd{-1, 0, 0});
  for (const ControlPort& port : ports_) events.push_back({port.descriptor(), POLLIN, 0});
  events.insert(events.end(), or_until.begin(), or_until.end());
  if (poll(events.data(), events.size(), static_cast<int>(at_most.count())) <= 0) return;

  for (Rank rank = 0; rank < scenario_.ranks; ++rank) {
    if (events[static_cast<std::size_t>(rank)].revents == 0) continue;
    ControlSocket& agent = *member(rank).agent;
    while (const auto message = agent.receive()) hear(rank, *message, listener);
    if (agent.is_closed()) lose(rank, "", listener);
  }
  for (std::size_t i = 0; i < ports_.size(); ++i) {
    if (events[members_.size() + i].revents == 0) continue;
    if (auto caller = ports_[i].accept(key_)) admit(std::move(*caller));
  }
}

void ProgramJob::admit(ControlPort::Caller caller) {
  const Hello& hello = caller.hello;
  if (std::string_view(hello.version.c_str()) != TWINRAIL_VERSION)
    throw Unavailable(fmt::format("rank {} has twinrail {}; install the same version on every node",
                                  hello.rank, hello.version.c_str()));
  if (hello.rank < 0 || hello.rank >= scenario_.ranks || (hello.is_agent && member(hello.rank).agent))
    give_up(fmt::format("started other ranks than the {} of the scenario; leave -n to twinrail",
                        scenario_.ranks));
  Member& its = member(hello.rank);
  if (!hello.is_agent && its.process)
    throw InputError(fmt::format("rank {} called MPI_Init in a second process; run one MPI program at a time",
                                 hello.rank));
  if (hello.is_agent) return void(its.agent.emplace(std::move(caller.socket)));
  its.process.emplace(std::move(caller.socket));
  its.process_id = hello.process_id;
}

void ProgramJob::lose(Rank rank, std::string_view how, const Listener& listener) {
  member(rank).agent.reset();
  Ending ending{.stage = Stage::running, .is_known = false};
  ending.last_words.assign(how);
  if (!member(rank).ending) hear(rank, ControlMessage::of(ControlMessage::Type::ending, ending), listener);
}

void ProgramJob::hear(Rank rank, const ControlMessage& message, const Listener& listener) {
  Member& its = member(rank);
  if (message.type == ControlMessage::Type::rank_info) its.info = RankInfo::from_text(message.body);
  if (message.type == ControlMessage::Type::ending) {
    const Ending& ending = its.ending.emplace(message.as<Ending>());
    if (ending.stage == Stage::not_found) throw InputError(ending.complaint());
    if (ending.stage == Stage::unavailable)
      throw Unavailable(fmt::format("rank {}: {}", rank, ending.complaint()));
    ++endings_;
    if (ending.is_early() && !first_to_fail_) first_to_fail_ = rank;
  }
  if (listener) listener(rank, message);
}

} // namespace twinrail::runtime
