// The steady state allocates nothing, from the workload down to the shared memory.

#include <unistd.h>

#include "runtime/host/job.hpp"
#include "runtime/workload/workload_runner.hpp"
#include "support.hpp"

namespace {
thread_local std::uint64_t allocations = 0; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
} // namespace

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(std::max<std::size_t>(size, 1));
}

void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace twinrail::test {
namespace {

using runtime::WorkloadRunner;

/// Two ranks on real shared memory that take turns in this thread, so that nothing depends on timing.
class Pair final : private scenarios::Clock {
public:
  explicit Pair(const scenarios::Scenario& scenario) : job_(scenario, {2, 1}, backends::inherited_memory) {
    for (core::Rank rank = 0; rank < 2; ++rank) job_.board.seat(rank).pid = getpid();
    for (std::size_t rank = 0; rank < 2; ++rank) {
      const auto own = static_cast<core::Rank>(rank);
      sessions_[rank].emplace(runtime::Session::Setup{scenario, own, rails_[rank].watch(job_.open_rails(own)),
                                                      *this, latency_[rank], nullptr,
                                                      job_.programs.demand.largest_buffer});
      runners_[rank].emplace(*sessions_[rank], job_.programs).start({});
    }
  }

  std::uint64_t allocations_to_deliver(std::uint64_t messages) {
    const std::uint64_t before = allocations;
    for (const std::uint64_t goal = delivered() + messages;
         delivered() < goal && now_ < std::chrono::seconds(1);) {
      now_ += std::chrono::microseconds(1);
      for (auto& runner : runners_) {
        runner->poll(now_);
        runner->advance();
      }
    }
    return allocations - before;
  }

  std::uint64_t delivered() const { return sessions_[0]->delivered() + sessions_[1]->delivered(); }

private:
  core::Time now() override { return now_; }

  runtime::Job job_;
  core::Time now_{};
  std::array<runtime::SampledLatency, 2> latency_;
  std::array<runtime::RealRailView, 2> rails_;
  std::array<std::optional<runtime::Session>, 2> sessions_;
  std::array<std::optional<WorkloadRunner>, 2> runners_;
};

} // namespace

TEST_CASE("allocation: none in the steady state") {
  for (const char* pattern : {"workload.pattern=pingpong", "workload.pattern=stream"}) {
    for (const char* size : {"workload.size=8", "workload.size=4KiB", "workload.size=96KiB"}) {
      for (const char* way :
           {"protocol.reliability=true", "protocol.reliability=false", "protocol.single_copy=false"}) {
        INFO(std::string(pattern), " ", std::string(size), " ", std::string(way));
        const auto scenario = scenarios::parse_scenario(
            R"({"payload": "unchecked", "workload": {"count": 1e9}})", {Backend::shm, {pattern, size, way}});
        Pair pair(scenario);
        CHECK(pair.allocations_to_deliver(3000) > 0);
        CHECK(pair.allocations_to_deliver(9000) == 0);
        CHECK(pair.delivered() >= 12000);
      }
    }
  }
}

} // namespace twinrail::test
