#include "runtime/mpirun/launcher_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <iostream>

#include "backends/posix/child_signals.hpp"
#include "backends/posix/process_tree.hpp"

namespace twinrail::runtime {
namespace {

[[noreturn]] void become_launcher(const LauncherProcess::Setup& setup, int hidden_output) {
  // Each run reads a file for itself, so that all get the same input.
  if (std::error_code closed; std::filesystem::is_regular_file("/proc/self/fd/0", closed)) {
    const int own = open("/proc/self/fd/0", O_RDONLY | O_CLOEXEC);
    lseek(own, lseek(STDIN_FILENO, 0, SEEK_CUR), SEEK_SET);
    dup2(own, STDIN_FILENO);
  } else if (hidden_output >= 0) {
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  }
  if (hidden_output >= 0) {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(hidden_output, stream);
  }
  // If twinrail is itself a task of some job, its rank is not that of the new ones.
  for (const char* name : {"PMIX_RANK", "PMI_RANK"}) unsetenv(name);
  for (const auto& [name, value] : setup.environment) setenv(name.c_str(), value.c_str(), 0);

  const std::string script = setup.command + R"( "$@")";
  std::vector<const char*> words{"sh", "-c", script.c_str(), "sh"};
  for (const std::string& argument : setup.arguments) words.push_back(argument.c_str());
  words.push_back(nullptr);
  execv("/bin/sh", const_cast<char* const*>(words.data()));
  _exit(127);
}

/// An orphan becomes a child of the guard, so killing children until there are none reaches all descendants.
void kill_descendants() {
  for (;;) {
    std::error_code gone;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", gone)) {
      const std::string name = entry.path().filename();
      if (std::isdigit(name.front()) != 0 && backends::parent_of(name) == getpid())
        kill(std::stoi(name), SIGKILL);
    }
    if (waitpid(-1, nullptr, 0) < 0) return;
    while (waitpid(-1, nullptr, WNOHANG) > 0) {}
  }
}

[[noreturn]] void be_guard(const LauncherProcess::Setup& setup, int to_owner, int hidden_output) {
  const backends::ChildSignals signals;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t launcher = fork();
  if (launcher == 0) {
    signals.restore();
    become_launcher(setup, hidden_output);
  }
  // The owner never writes, so its socket becomes readable only by closing.
  for (std::array<pollfd, 2> events{{{to_owner, POLLIN, 0}, {signals.descriptor(), POLLIN, 0}}};
       events[0].revents == 0; poll(events.data(), events.size(), -1)) {
    signals.clear();
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == launcher) send(to_owner, &status, sizeof(status), MSG_NOSIGNAL);
    }
  }
  kill_descendants();
  std::error_code ignored;
  std::filesystem::remove_all(setup.folder, ignored);
  _exit(0);
}

} // namespace

LauncherProcess::LauncherProcess(const Setup& setup)
    : output_(setup.shows_output ? -1 : memfd_create("twinrail output", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  to_guard_ = backends::Descriptor(ends[0]);
  const backends::Descriptor to_owner(ends[1]);
  std::cout.flush();
  guard_ = fork();
  if (guard_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (guard_ > 0) return;
  to_guard_ = backends::Descriptor();
  be_guard(setup, to_owner.number(), output_.number());
}

LauncherProcess::~LauncherProcess() {
  shutdown(to_guard_.number(), SHUT_WR);
  while (waitpid(guard_, nullptr, 0) < 0 && errno == EINTR) {}
}

std::optional<int> LauncherProcess::wait_status(std::chrono::milliseconds within) {
  pollfd news{to_guard_.number(), POLLIN, 0};
  if (!status_ && poll(&news, 1, static_cast<int>(within.count())) > 0)
    recv(to_guard_.number(), &status_.emplace(SIGKILL), sizeof(int), 0);
  return status_;
}

std::string LauncherProcess::hidden_output() const {
  std::string text(2048, '\0');
  text.resize(
      static_cast<std::size_t>(std::max<ssize_t>(0, pread(output_.number(), text.data(), text.size(), 0))));
  return text;
}

} // namespace twinrail::runtime
