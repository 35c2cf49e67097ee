#include <fmt/format.h>
#include <pmix.h>

#include <future>

#include "backends/launch/launcher.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::backends {
namespace {

using namespace std::chrono_literals;
using core::Rank;
using Reply = std::promise<pmix_status_t>;

/// Starts a PMIx call that ends in a callback. That may come after nobody waits any more, so it owns the
/// reply.
std::future<pmix_status_t> call(auto start) {
  auto* reply = new Reply;
  auto status = reply->get_future();
  const auto deliver = [](pmix_status_t outcome, void* waiting) {
    std::unique_ptr<Reply>(static_cast<Reply*>(waiting))->set_value(outcome);
  };
  const pmix_status_t started = start(deliver, reply);
  if (started != PMIX_SUCCESS) deliver(started == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : started, reply);
  return status;
}

/// Counts down `time_left` by the slice, so that a job that was suspended is not taken for a late one.
bool succeeds(std::future<pmix_status_t>& status, core::Time& time_left) {
  constexpr auto slice = 100ms;
  for (; status.wait_for(time_left > 0s ? slice : 0ms) != std::future_status::ready; time_left -= slice) {
    if (time_left <= 0s) return false;
  }
  return status.get() == PMIX_SUCCESS;
}

void require(pmix_status_t status, std::string_view what) {
  if (status == PMIX_SUCCESS) return;
  throw Unavailable(fmt::format("PMIx cannot {} ({}); check that the launcher's PMIx suits this one, {}",
                                what, PMIx_Error_string(status), PMIx_Get_version()));
}

/// Lasts as long as the process, however many runs that makes: after joining a second time, PMIx loses
/// values.
struct Membership {
  Membership() { require(PMIx_Init(&self, nullptr, 0), "reach the launcher"); }
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership() {
    if (!has_lost_ranks) PMIx_Finalize(nullptr, 0);
  }

  pmix_proc_t self{};
  std::uint64_t rounds = 0;
  bool has_lost_ranks = false;
  // PMIx may read these two until a call has ended.
  std::string key;
  pmix_info_t collect_option{};
};

class PmixLauncher final : public Launcher {
public:
  explicit PmixLauncher(Membership& job)
      : job_(job), ranks_(static_cast<Rank>(get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE)->data.uint32)) {}

  ~PmixLauncher() override { job_.has_lost_ranks = job_.has_lost_ranks || !fence(false, 30s); }

  Rank rank() const override { return static_cast<Rank>(job_.self.rank); }
  Rank ranks() const override { return ranks_; }

  std::vector<std::string> exchange(const std::string& own, core::Time timeout) override {
    share(own, timeout);
    return read_all();
  }

  void leave_at_once() override { job_.has_lost_ranks = true; }

private:
  struct Release {
    void operator()(pmix_value_t* value) const { PMIX_VALUE_RELEASE(value); }
  };

  pmix_proc_t process(pmix_rank_t rank) const {
    pmix_proc_t other = job_.self;
    other.rank = rank;
    return other;
  }

  std::unique_ptr<pmix_value_t, Release> get(pmix_rank_t rank, const char* key) const {
    const pmix_proc_t owner = process(rank);
    pmix_value_t* value = nullptr;
    require(PMIx_Get(&owner, key, nullptr, 0, &value), fmt::format("read {}", key));
    return std::unique_ptr<pmix_value_t, Release>(value);
  }

  bool fence(bool collect, core::Time timeout) {
    PMIX_INFO_LOAD(&job_.collect_option, PMIX_COLLECT_DATA, &collect, PMIX_BOOL);
    auto status = call([&](pmix_op_cbfunc_t deliver, Reply* reply) {
      return PMIx_Fence_nb(nullptr, 0, &job_.collect_option, 1, deliver, reply);
    });
    return succeeds(status, timeout);
  }

  void share(const std::string& own, core::Time timeout) {
    if (job_.has_lost_ranks) throw Unavailable("the job has lost a rank");
    // A new key each time, since launchers keep copies of old values. PMIx takes an empty value for none.
    job_.key = fmt::format("twinrail.{}", job_.rounds++);
    std::string bytes = "=" + own;
    pmix_value_t value{.type = PMIX_BYTE_OBJECT, .data = {.bo = {bytes.data(), bytes.size()}}};
    require(PMIx_Put(PMIX_GLOBAL, job_.key.c_str(), &value), "take a value");
    require(PMIx_Commit(), "pass a value on");
    if (fence(true, timeout)) return;
    job_.has_lost_ranks = true;
    throw Unavailable(fmt::format(
        "{} within {:g} s; check that it runs twinrail and that its node is up, or raise --launch-timeout",
        describe_absent(), core::to_seconds(timeout)));
  }

  std::vector<std::string> read_all() const {
    std::vector<std::string> values;
    for (Rank each = 0; each < ranks_; ++each) {
      const auto value = get(static_cast<pmix_rank_t>(each), job_.key.c_str());
      values.emplace_back(value->data.bo.bytes + 1, value->data.bo.size - 1);
    }
    return values;
  }

  /// The ranks that arrived have published their values, which can be read without a fence.
  std::string describe_absent() {
    std::vector<std::future<pmix_status_t>> answers;
    for (Rank each = 0; each < ranks_; ++each) {
      const pmix_proc_t owner = process(static_cast<pmix_rank_t>(each));
      answers.push_back(call([&]<class Deliver>(Deliver /*deliver*/, Reply* reply) {
        const auto on_value = [](pmix_status_t status, pmix_value_t* /*value*/, void* waiting) {
          Deliver()(status, waiting);
        };
        return PMIx_Get_nb(&owner, job_.key.c_str(), nullptr, 0, on_value, reply);
      }));
    }
    core::Time time_left = 2s;
    std::vector<Rank> absent;
    for (Rank each = 0; each < ranks_; ++each) {
      if (!succeeds(answers[static_cast<std::size_t>(each)], time_left) && each != rank())
        absent.push_back(each);
    }
    return absent.empty() ? "the launcher did not bring the ranks together"
                          : name_ranks(absent) + " did not arrive";
  }

  Membership& job_;
  Rank ranks_;
};

} // namespace

std::unique_ptr<Launcher> join_by_pmix() {
  static Membership job;
  return std::make_unique<PmixLauncher>(job);
}

} // namespace twinrail::backends
