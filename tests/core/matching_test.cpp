#include <doctest/doctest.h>

#include <list>
#include <random>

#include "test_network.hpp"

namespace twinrail::test {
namespace {

struct Wanted : Envelope {
  WideTag ignore = 0;
};

/// MPI's rule as the standard words it: two lists, each searched from the front.
class ReferenceMatcher {
public:
  /// Which message each finished receive or probe got; -1 if it was cancelled.
  std::map<std::uint64_t, std::int64_t> outcomes;

  void arrive(const Envelope& envelope, std::int64_t message) {
    for (auto receive = posted_.begin(); receive != posted_.end();) {
      if (!fits(receive->wanted, envelope)) {
        ++receive;
        continue;
      }
      outcomes[receive->id] = message;
      const bool consumed = !receive->is_probe;
      receive = posted_.erase(receive);
      if (consumed) return;
    }
    unexpected_.emplace_back(envelope, message);
  }

  void post(const Wanted& wanted, std::uint64_t id, bool is_probe) {
    const auto found = find(wanted);
    if (found == unexpected_.end()) {
      posted_.push_back({wanted, id, is_probe});
      return;
    }
    outcomes[id] = found->second;
    if (!is_probe) unexpected_.erase(found);
  }

  std::int64_t peek(const Wanted& wanted) {
    return find(wanted) != unexpected_.end() ? find(wanted)->second : -1;
  }

  void cancel(std::uint64_t id) {
    posted_.remove_if([&](const Receive& receive) { return receive.id == id; });
    outcomes[id] = -1;
  }

private:
  struct Receive {
    Wanted wanted;
    std::uint64_t id;
    bool is_probe;
  };
  using Messages = std::list<std::pair<Envelope, std::int64_t>>;

  static bool fits(const Wanted& wanted, const Envelope& got) {
    return wanted.context == got.context && (wanted.peer == any_source || wanted.peer == got.peer) &&
           (wanted.tag == any_tag ? got.tag >= 0 && got.tag <= INT32_MAX
                                  : ((wanted.tag ^ got.tag) & ~wanted.ignore) == 0);
  }
  Messages::iterator find(const Wanted& wanted) {
    return std::find_if(unexpected_.begin(), unexpected_.end(),
                        [&](const auto& entry) { return fits(wanted, entry.first); });
  }

  std::list<Receive> posted_;
  Messages unexpected_;
};

/// Applies the same random operations to rank 0 and to the model. A message is known by its length.
class Trial {
public:
  explicit Trial(unsigned seed)
      : random_(seed), tags_(seed % 2 == 0 ? 3 : 30), is_wide_(seed % 3 == 0), net_(setup(seed)) {
    net_.fate = [this](const Packet& /*packet*/) {
      return below(8) == 0 ? static_cast<Fate>(1 + below(4)) : Fate::deliver;
    };
  }

  void run() {
    for (int i = 0; i < 300; ++i) {
      const int action = below(10);
      if (action < 2) send_burst();
      if (action >= 2 && action < 8) post(action == 7);
      if (action == 8) peek();
      if (action == 9) cancel();
      collect();
      REQUIRE(outcomes_ == model_.outcomes);
    }
    CHECK(outcomes_.size() > 50);
  }

private:
  static Setup setup(unsigned seed) {
    Setup setup{.ranks = 4, .rails = {{}, {}}};
    setup.parameters.first_sequence = 0U - seed;
    for (RailSetup& rail : setup.rails)
      rail.parameters = {.eager_limit = 100, .ring_slots = 2, .ring_threshold = 2};
    return setup;
  }

  int below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }
  WideTag some_tag() {
    constexpr std::array<WideTag, 4> upper_bits{0, WideTag{1} << 31, WideTag{1} << 40, INT64_MIN};
    return below(tags_) | upper_bits[is_wide_ ? below(4) : 0];
  }
  Wanted any_pattern() {
    constexpr std::array<WideTag, 4> masks{0, 1, INT64_MIN | UINT32_MAX, ~WideTag{UINT32_MAX}};
    return {{below(3) == 0 ? any_source : below(4), below(3) == 0 ? any_tag : some_tag(),
             static_cast<Context>(below(2))},
            masks[is_wide_ ? below(4) : 0]};
  }
  std::uint64_t immediate_of(std::uint64_t message) const {
    return is_wide_ && message % 2 == 1 ? mix(message) : 0;
  }

  /// One sender and context at a time, since only their order is defined. Faults shuffle it on the way.
  void send_burst() {
    const Rank sender = below(4);
    const auto context = static_cast<Context>(below(2));
    for (int left = 1 + below(5); left > 0; --left) {
      const WideTag tag = some_tag();
      ++messages_;
      net_[sender].free(net_[sender].send({0, tag, context}, {bytes_.data(), messages_}, SendMode::standard,
                                          0, immediate_of(messages_)));
      model_.arrive({sender, tag, context}, static_cast<std::int64_t>(messages_));
    }
    net_.run_for(100ms);
  }

  void post(bool is_probe) {
    Wanted wanted = any_pattern();
    if (is_probe) wanted.ignore = 0;
    const std::uint64_t id = ++receives_;
    model_.post(wanted, id, is_probe);
    if (is_probe || below(3) > 0 || !net_[0].try_probe(wanted, wanted.ignore)) {
      open_[id] = is_probe ? net_[0].probe(wanted, id)
                           : net_[0].receive(wanted, into(bytes_into_), id, wanted.ignore);
    } else {
      // No other receive may get the message between its claim and its fetch.
      const RequestId claimed = net_[0].claim(wanted, id, wanted.ignore);
      REQUIRE_FALSE(net_[0].cancel(claimed));
      post(false);
      net_[0].receive_claimed(claimed, into(bytes_into_));
    }
    net_.run_for(100ms);
  }

  void peek() {
    const Wanted wanted = any_pattern();
    const auto found = net_[0].try_probe(wanted, wanted.ignore);
    REQUIRE((found ? static_cast<std::int64_t>(found->length) : -1) == model_.peek(wanted));
  }

  void cancel() {
    if (open_.empty()) return;
    const auto [id, request] = *std::next(open_.begin(), below(static_cast<int>(open_.size())));
    REQUIRE(net_[0].cancel(request));
    model_.cancel(id);
  }

  void collect() {
    while (const Status* status = net_[0].collect_any()) {
      outcomes_[status->cookie] =
          status->error == Error::cancelled ? -1 : static_cast<std::int64_t>(status->length);
      REQUIRE(status->immediate == immediate_of(status->length));
      open_.erase(status->cookie);
    }
  }

  std::mt19937 random_;
  int tags_;
  bool is_wide_;
  Data bytes_ = Data(2000);
  Data bytes_into_ = Data(2000);
  TestNetwork net_;
  ReferenceMatcher model_;
  std::map<std::uint64_t, RequestId> open_;
  std::map<std::uint64_t, std::int64_t> outcomes_;
  std::uint64_t messages_ = 0;
  std::uint64_t receives_ = 0;
};

} // namespace

TEST_CASE("matching agrees with a plain reference model") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Trial(seed).run();
  }
}

TEST_CASE("only a wide tag or immediate data lengthens a header") {
  const auto header_of = [](WideTag tag, std::uint64_t immediate, SendMode mode) {
    TestNetwork net;
    net[0].send({1, tag}, {}, mode, 0, immediate);
    net.step();
    return net.log.at(0).header.size();
  };
  CHECK(header_of(INT32_MAX, 0, SendMode::standard) == 44);
  CHECK(header_of(INT32_MAX + 1L, 0, SendMode::standard) == 56);
  CHECK(header_of(0, 1, SendMode::standard) == 56);
  CHECK(header_of(0, 0, SendMode::synchronous) == 56);
  CHECK(header_of(-2, 0, SendMode::synchronous) == 68);
}

} // namespace twinrail::test
