#include "backends/posix/child_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <map>
#include <system_error>
#include <vector>

namespace twinrail::backends {
namespace {

/// Ends the output of a child that has done its work. An exit status would not do: a user's function may exit
/// with any, and a caller that ignores SIGCHLD is told none.
constexpr std::string_view mark_of_success = "\x01twinrail done\x04";

/// In a child, the pipe to its parent.
int pipe_to_parent = -1;

void flush_what_was_printed() {
  std::cout.flush();
  std::clog.flush();
  (void)std::fflush(nullptr);
}

[[noreturn]] void leave(std::string_view output, int status) {
  flush_what_was_printed();
  while (!output.empty()) {
    const ssize_t written = write(pipe_to_parent, output.data(), output.size());
    if (written < 0 && errno != EINTR) _exit(1);
    if (written > 0) output.remove_prefix(static_cast<std::size_t>(written));
  }
  // Not exit: the parent's buffers and exit handlers are not this process's to run.
  _exit(status);
}

[[noreturn]] void run_child(const std::function<std::string()>& work, pid_t parent) {
  // However the parent ends, even by SIGKILL, its children end with it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  // For a user's call of exit. It runs before the handlers that were inherited.
  (void)std::atexit([] { leave("exit was called", 1); });
  try {
    ChildProcess::finish(work());
  } catch (const std::bad_alloc&) {
    leave("out of memory; raise the limit (ulimit -v), or make the run smaller", 1);
  } catch (const std::exception& error) {
    leave(error.what(), 1);
  } catch (...) {
    leave("something was thrown that is no std::exception", 1);
  }
}

} // namespace

ChildProcess::ChildProcess(const std::function<std::string()>& work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  // Flush first, because the child would otherwise print the buffered output a second time.
  flush_what_was_printed();
  const pid_t parent = getpid();
  pid_ = fork();
  const int fork_error = errno;
  close(ends[pid_ == 0 ? 0 : 1]);
  if (pid_ == 0) {
    pipe_to_parent = ends[1];
    run_child(work, parent);
  }
  if (pid_ < 0) {
    close(ends[0]);
    throw std::system_error(fork_error, std::generic_category(), "cannot start a process");
  }
  pipe_ = ends[0];
}

ChildProcess::~ChildProcess() { kill(); }

void ChildProcess::finish(std::string output) { leave(output.append(mark_of_success), 0); }

void ChildProcess::kill() {
  if (!ended()) ::kill(pid_, SIGKILL);
  wait();
}

void ChildProcess::wait() {
  while (!ended()) read_some();
}

void ChildProcess::wait_for_any(std::span<ChildProcess* const> children, std::chrono::milliseconds timeout,
                                pollfd or_until) {
  std::vector<pollfd> pipes;
  for (const ChildProcess* child : children) pipes.push_back({child->pipe_, POLLIN, 0});
  pipes.push_back(or_until);
  if (poll(pipes.data(), pipes.size(), static_cast<int>(timeout.count())) <= 0) return;
  for (std::size_t i = 0; i < children.size(); ++i) {
    if (pipes[i].revents != 0) children[i]->read_some();
  }
}

void ChildProcess::read_some() {
  std::array<char, 65536> chunk;
  const ssize_t size = read(pipe_, chunk.data(), chunk.size());
  if (size > 0) output_.append(chunk.data(), static_cast<std::size_t>(size));
  if (size > 0 || (size < 0 && errno == EINTR)) return;
  close(pipe_);
  pipe_ = -1;
  while (waitpid(pid_, &status_, 0) < 0 && errno == EINTR) {}
  succeeded_ = output_.ends_with(mark_of_success);
  if (succeeded_) output_.resize(output_.size() - mark_of_success.size());
}

bool ChildProcess::was_killed() const {
  if (!WIFSIGNALED(status_)) return false;
  const int signal = WTERMSIG(status_);
  return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

std::string ChildProcess::describe_end() const {
  if (!WIFSIGNALED(status_) && !output_.empty()) return "failed: " + output_;
  return status_ != 0 ? describe_wait_status(status_) : "ended without an answer";
}

std::string describe_wait_status(int status) {
  return WIFSIGNALED(status)
             ? fmt::format("was ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)))
             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

void run_side_by_side(std::size_t count, unsigned jobs, const std::function<std::string(std::size_t)>& work,
                      const std::function<void(std::size_t, const ChildProcess&)>& take) {
  std::map<std::size_t, ChildProcess> running;
  for (std::size_t next = 0; next < count || !running.empty();) {
    for (; next < count && running.size() < jobs; ++next)
      running.try_emplace(next, [&] { return work(next); });

    std::vector<ChildProcess*> children;
    children.reserve(running.size());
    for (auto& [position, child] : running) children.push_back(&child);
    ChildProcess::wait_for_any(children, std::chrono::seconds(1));
    std::erase_if(running, [&](const auto& entry) {
      if (entry.second.ended()) take(entry.first, entry.second);
      return entry.second.ended();
    });
  }
}

} // namespace twinrail::backends
