#pragma once

#include <poll.h>
#include <sys/types.h>

#include <chrono>
#include <functional>
#include <span>
#include <string>

namespace twinrail::backends {

/// Of a status from `waitpid`, such as "was ended by signal 9 (Killed)" or "exited with status 3".
std::string describe_wait_status(int status);

/// A function running in a forked process, which cannot outlive this object or this process.
class ChildProcess {
public:
  /// What `work` returns becomes `output`. If it throws, that is the message and the exit status is 1.
  explicit ChildProcess(const std::function<std::string()>& work);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// For use inside `work`: ends the child as a return would, but without running destructors.
  [[noreturn]] static void finish(std::string output);

  /// Gathers output until one of the children ends, the time is up, or `or_until` has an event.
  static void wait_for_any(std::span<ChildProcess* const> children, std::chrono::milliseconds timeout,
                           pollfd or_until = {-1, 0, 0});

  /// Until it has ended.
  void wait();

  bool ended() const { return pipe_ < 0; }
  void kill();

  // Once it has ended:
  bool succeeded() const { return succeeded_; }
  /// Whether it was ended from outside, as opposed to failing by itself.
  bool was_killed() const;
  /// Such as "was ended by signal 9 (Killed)".
  std::string describe_end() const;
  const std::string& output() const { return output_; }

private:
  void read_some();

  pid_t pid_ = 0;
  int pipe_ = -1;
  int status_ = 0;
  bool succeeded_ = false;
  std::string output_;
};

/// Does `work` for each position below `count` in a process of its own, `jobs` at a time, and hands each to
/// `take` as it ends.
void run_side_by_side(std::size_t count, unsigned jobs, const std::function<std::string(std::size_t)>& work,
                      const std::function<void(std::size_t, const ChildProcess&)>& take);

} // namespace twinrail::backends
