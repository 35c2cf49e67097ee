#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <thread>
#include <utility>

#include "backends/posix/child_process.hpp"
#include "backends/rail/rail_header.hpp"
#include "backends/shm/shm_rail.hpp"
#include "core/endpoint/endpoint.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

using namespace backends;
using shm::RingSlot;
using namespace std::chrono_literals;

constexpr std::string_view endless_ring =
    R"({"ranks": 3, "workload": {"pattern": "ring", "size": "100KiB", "count": 1e9}})";

std::string output_of(ChildProcess& child) {
  while (!child.ended()) ChildProcess::wait_for_any(std::array{&child}, 100ms);
  REQUIRE_MESSAGE(child.succeeded(), child.describe_end());
  return child.output();
}

/// As a container's filter would, for this process and its children.
void refuse_cross_memory_attach() {
  std::array<sock_filter, 5> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)}};
  const sock_fprog program{filter.size(), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    throw std::runtime_error("cannot install a seccomp filter");
  }
}

} // namespace

TEST_CASE("the FIFO keeps each of several writers' frames whole and in order") {
  constexpr int writers = 3;
  constexpr std::uint64_t frames = 30'000;
  const shm::Segment segment(2, {.buffer_payload = 1U << 18U});
  std::vector<std::unique_ptr<ChildProcess>> processes;
  processes.reserve(writers);
  for (core::Rank writer = 0; writer < writers; ++writer) {
    processes.push_back(std::make_unique<ChildProcess>([&] {
      for (std::uint64_t i = 0; i < frames; ++i) {
        while (!segment.frames(0).push(writer, 0, bytes_of(i), bytes_of(~i))) sched_yield();
      }
      return std::string();
    }));
  }

  shm::Fifo fifo = segment.frames(0);
  std::array<std::uint64_t, writers> next{};
  for (std::uint64_t read = 0; read < writers * frames; ++read, fifo.pop()) {
    while (fifo.front() == nullptr) sched_yield();
    const std::uint64_t i = next.at(static_cast<std::size_t>(fifo.front()->sender))++;
    REQUIRE(std::memcmp(fifo.front()->contents(), std::array{i, ~i}.data(), 2 * sizeof(i)) == 0);
  }
  CHECK(fifo.front() == nullptr);
}

TEST_CASE("a ring slot never shows a torn or stale frame") {
  constexpr std::uint32_t slots = 4;
  constexpr std::uint32_t frames = 40'000;
  using Payload = std::array<std::uint32_t, 1000>;
  constexpr std::size_t annex = RingSlot::annex_bytes(sizeof(Payload));
  const SharedMemory memory(cache_line + slots * (sizeof(RingSlot) + annex));
  auto& consumed = *memory.at<std::atomic<std::uint32_t>>(0);
  const shm::RingMemory ring{memory.at<RingSlot>(cache_line),
                             memory.at<std::byte>(cache_line + slots * sizeof(RingSlot)), annex};
  const auto each_frame = [&](auto act) {
    std::uint32_t mark = RingSlot::mark_before_first_lap(0);
    for (std::uint32_t i = 0; i < frames; ++i) {
      if (i % slots == 0) mark = RingSlot::next_mark(mark);
      Payload payload;
      payload.fill(i);
      act(i, ring.slots[i % slots], mark, payload);
    }
  };
  const ChildProcess writer([&] {
    each_frame([&](std::uint32_t i, RingSlot& slot, std::uint32_t mark, const Payload& payload) {
      while (i - consumed >= slots) sched_yield();
      slot.write(mark, bytes_of(i), bytes_of(payload), ring.annex(i % slots));
    });
    return std::string();
  });
  each_frame([&](std::uint32_t i, RingSlot& slot, std::uint32_t mark, const Payload& payload) {
    for (int spins = 1; !slot.is_written(mark); ++spins) {
      if (spins % 1000 == 0) sched_yield();
    }
    core::Inbound frame;
    REQUIRE_FALSE(slot.read(frame));
    slot.read_annex(frame, ring.annex(i % slots));
    REQUIRE(frame.payload.size == sizeof(payload));
    // The last word first, since a writer that is still busy has not got there yet.
    REQUIRE(std::memcmp(frame.payload.data + sizeof(payload) - 4, &payload.back(), 4) == 0);
    REQUIRE(std::memcmp(frame.payload.data, payload.data(), sizeof(payload)) == 0);
    ++consumed;
  });
}

TEST_CASE("an exposure keeps copies within its range and its life") {
  const shm::Segment segment(2, {});
  shm::Exposure& exposure = segment.exposure(0, 5);
  std::uint64_t target = 0;
  const auto address = reinterpret_cast<std::uintptr_t>(&target);
  exposure.open(5, bytes_of(target));
  CHECK(exposure.write(getpid(), {5, address}, bytes_of(7UL)) == core::Posted::done);
  CHECK(exposure.write(getpid(), {5, address + 1}, bytes_of(8UL)) == core::Posted::failed);
  CHECK(exposure.write(getpid(), {6, address}, bytes_of(8UL)) == core::Posted::failed);
  CHECK(exposure.try_close(5));
  CHECK(exposure.write(getpid(), {5, address}, bytes_of(8UL)) == core::Posted::failed);
  CHECK(target == 7);
}

TEST_CASE("large messages move by cross-memory attach, or by copying where that is refused") {
  constexpr std::string_view text = R"({"workload": {"pattern": "stream", "size": "1MiB", "count": 4}})";
  const Result allowed = passing(run_text(text, {}, Backend::shm));
  CHECK(allowed.counters.puts == 32);
  CHECK(allowed.counters.gets == 32);

  ChildProcess confined([&] {
    refuse_cross_memory_attach();
    return to_json(run_text(text, {}, Backend::shm));
  });
  const Result refused = passing(reports::result_from_json(output_of(confined)));
  CHECK(refused.digest == allowed.digest);
  CHECK(refused.counters.puts + refused.counters.gets == 0);
  CHECK(refused.counters.single_copy_refusals == 2);
  CHECK(refused.notes.at(0) == Containing{"allow process_vm_readv"});
}

TEST_CASE("a message arrives whole when cross-memory attach is withdrawn in the middle of it") {
  ChildProcess confined([] {
    const core::RailParameters parameters{.transfer = core::Transfer::alternate};
    const JobBoard board({.ranks = 2});
    const shm::Segment segment(2, needs_of(parameters, std::array{parameters}));
    std::deque<shm::ShmRail> rails;
    std::deque<core::Endpoint> endpoints;
    for (const core::Rank rank : {0, 1}) {
      board.seat(rank).pid = getpid();
      core::Rail& rail =
          rails.emplace_back(segment, board, RailConfig{.rank = rank, .latency = 1us, .bandwidth = 1e9});
      endpoints.emplace_back(core::EndpointConfig{rank, 2, {}, {{&rail, parameters}}});
    }
    const std::vector<std::byte> sent(4U << 20U, std::byte{7});
    std::vector<std::byte> received(sent.size());
    endpoints[0].send({1}, {sent.data(), sent.size()});
    endpoints[1].receive({0}, {received.data(), received.size()});
    for (int turn = 0; turn < 1000; ++turn) {
      if (turn == 3) refuse_cross_memory_attach();
      for (core::Endpoint& endpoint : endpoints) endpoint.progress(core::Time(turn));
    }
    const auto& counters = endpoints[0].counters();
    const bool switched_midway =
        counters.puts > 0 && counters.puts < 16 && counters.single_copy_refusals == 1;
    return std::string(received == sent ? "whole" : "torn") + (switched_midway ? ", switched midway" : "");
  });
  CHECK(output_of(confined) == "whole, switched midway");
}

TEST_CASE("ranks are bound to cores in turn") {
  const Result result = passing(run_text(R"({"workload": {"pattern": "pingpong"}})", {}, Backend::shm));
  REQUIRE(result.placement.size() == 2);
  CHECK_FALSE(result.placement[0].cores.empty());
  const bool has_one_core = result.placement[0].cores.size() == std::thread::hardware_concurrency();
  CHECK((result.placement[0].cores == result.placement[1].cores) == has_one_core);
}

TEST_CASE("a rank that dies is named, and the job ends") {
  for (const int signal : {SIGKILL, SIGABRT}) {
    bool sent = false;
    const auto [result, crashed] =
        run_scenario(scenarios::parse_scenario(endless_ring, {Backend::shm}), [&](std::uint64_t delivered) {
          if (delivered > 0 && !std::exchange(sent, true)) kill(children_of(getpid()).at(1), signal);
        });
    CHECK(result.outcome == Outcome::failed);
    CHECK(crashed == (signal == SIGABRT));
    CHECK(result.diagnosis.at(0) == Containing{"Rank 1 was ended by signal " + std::to_string(signal)});
    CHECK(children_of(getpid()).empty());
  }
}

TEST_CASE("however a run is ended, it leaves no process and no segment") {
  const auto segments = [] { return std::distance(std::filesystem::directory_iterator("/dev/shm"), {}); };
  const auto before = segments();
  // Orphans come to this process, which can then see them go.
  REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  for (const Backend backend : both_backends) {
    for (const int signal : {SIGINT, SIGKILL}) {
      ChildProcess job([&] {
        (void)std::signal(SIGINT, SIG_DFL);
        run_scenario(scenarios::parse_scenario(endless_ring, {backend}), [&](std::uint64_t delivered) {
          if (delivered > 0) (void)raise(signal);
        });
        return std::string();
      });
      while (!job.ended()) ChildProcess::wait_for_any(std::array{&job}, 100ms);
      CHECK(job.was_killed());
      int orphans = 0;
      for (int status = 0; wait(&status) > 0; ++orphans) CHECK(WTERMSIG(status) == SIGKILL);
      CHECK(orphans == (backend == Backend::shm ? 3 : 1));
    }
  }
  CHECK(segments() == before);
}

} // namespace twinrail::test
