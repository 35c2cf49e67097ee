#include <doctest/doctest.h>

#include <list>
#include <random>

#include "test_network.hpp"

namespace twinrail::test {
namespace {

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

  void post(const Envelope& wanted, std::uint64_t id, bool is_probe) {
    const auto found = find(wanted);
    if (found == unexpected_.end()) {
      posted_.push_back({wanted, id, is_probe});
      return;
    }
    outcomes[id] = found->second;
    if (!is_probe) unexpected_.erase(found);
  }

  std::int64_t peek(const Envelope& wanted) {
    return find(wanted) != unexpected_.end() ? find(wanted)->second : -1;
  }

  void cancel(std::uint64_t id) {
    posted_.remove_if([&](const Receive& receive) { return receive.id == id; });
    outcomes[id] = -1;
  }

private:
  struct Receive {
    Envelope wanted;
    std::uint64_t id;
    bool is_probe;
  };
  using Messages = std::list<std::pair<Envelope, std::int64_t>>;

  static bool fits(const Envelope& wanted, const Envelope& got) {
    return wanted.context == got.context && (wanted.peer == any_source || wanted.peer == got.peer) &&
           (wanted.tag == any_tag || wanted.tag == got.tag);
  }
  Messages::iterator find(const Envelope& wanted) {
    return std::find_if(unexpected_.begin(), unexpected_.end(),
                        [&](const auto& entry) { return fits(wanted, entry.first); });
  }

  std::list<Receive> posted_;
  Messages unexpected_;
};

/// Applies the same random operations to rank 0 and to the model. A message is known by its length.
class Trial {
public:
  explicit Trial(unsigned seed) : random_(seed), tags_(seed % 2 == 0 ? 3 : 30), net_(setup(seed)) {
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
  Envelope any_pattern() {
    return {below(3) == 0 ? any_source : below(4), below(3) == 0 ? any_tag : below(tags_),
            static_cast<Context>(below(2))};
  }

  /// One sender and context at a time, since only their order is defined. Faults shuffle it on the way.
  void send_burst() {
    const Rank sender = below(4);
    const auto context = static_cast<Context>(below(2));
    for (int left = 1 + below(5); left > 0; --left) {
      const Tag tag = below(tags_);
      net_[sender].free(net_[sender].send({0, tag, context}, {bytes_.data(), ++messages_}));
      model_.arrive({sender, tag, context}, static_cast<std::int64_t>(messages_));
    }
    net_.run_for(100ms);
  }

  void post(bool is_probe) {
    const Envelope wanted = any_pattern();
    const std::uint64_t id = ++receives_;
    open_[id] = is_probe ? net_[0].probe(wanted, id) : net_[0].receive(wanted, into(bytes_into_), id);
    model_.post(wanted, id, is_probe);
    net_.run_for(100ms);
  }

  void peek() {
    const Envelope wanted = any_pattern();
    const auto found = net_[0].try_probe(wanted);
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
      open_.erase(status->cookie);
    }
  }

  std::mt19937 random_;
  int tags_;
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

} // namespace twinrail::test
