#include "test_network.hpp"

#include <doctest/doctest.h>

#include <utility>

namespace twinrail::test {
namespace {

Data copy_of(Bytes bytes) {
  return bytes.data != nullptr ? Data(bytes.data, bytes.data + bytes.size) : Data();
}
Bytes view_of(const Data& data) { return {data.data(), data.size()}; }

} // namespace

Prefix Packet::prefix() const {
  Prefix prefix;
  std::memcpy(static_cast<void*>(&prefix), header.data(), sizeof(prefix));
  return prefix;
}

class TestRail final : public Rail {
public:
  TestRail(TestNetwork& network, Rank rank, RailIndex index)
      : network_(network), setup_(network.setup_.rails[index]), rank_(rank), index_(index) {}

  bool is_quiet() const {
    return inbox_.empty() && delayed_.empty() && transfers_.empty() && probes_.empty() && failures.empty() &&
           deaths.empty();
  }
  std::size_t exposures() const { return exposed_.size(); }

  std::optional<Route> connect(Rank /*peer*/) override { return setup_.route; }
  Posted try_send(const Outbound& frame) override { return post(frame, Path::queue); }
  Posted try_write(const Outbound& frame, Key /*ring*/, std::uint32_t slot) override {
    REQUIRE(slot < setup_.parameters.ring_slots);
    return post(frame, Path::ring);
  }
  Posted try_put(const Outbound& frame, RemoteAddress to) override {
    return setup_.refuses_single_copy ? Posted::refused : post(frame, Path::queue, to);
  }
  Posted try_get(Rank peer, RemoteAddress from, MutableBytes to, TransferId id) override {
    if (setup_.refuses_single_copy) return Posted::refused;
    return begin({.peer = peer, .id = id, .remote = from, .get_into = to});
  }
  Posted try_ack(Rank peer, Bytes header) override {
    if (has_failed) return Posted::failed;
    if (network_.turns_ack_away(rank_)) return Posted::full;
    other(peer).inbox_.push_back({rank_, peer, index_, std::nullopt, 0, copy_of(header)});
    return Posted::done;
  }
  Posted try_probe(Rank peer, Bytes header) override {
    if (has_failed || transfers_.empty()) return try_ack(peer, header);
    probes_.push_back({rank_, peer, index_, std::nullopt, 0, copy_of(header)});
    return Posted::done;
  }

  void poll(RailListener& listener) override {
    for (const Transfer& transfer : std::exchange(transfers_, {})) {
      if (transfer.is_get() && network_.gets_hang(index_)) {
        hung_gets_.push_back(transfer);
        continue;
      }
      carry_out(transfer);
      transfer.is_get() ? listener.on_got(transfer.peer, transfer.id)
                        : listener.on_sent(transfer.peer, transfer.id);
    }
    for (const Packet& probe : std::exchange(probes_, {})) other(probe.to).inbox_.push_back(probe);
    for (const Packet& packet : std::exchange(inbox_, {})) {
      if (packet.path && packet.epoch != epochs_[packet.from]) continue;
      meet_fate(packet, listener);
    }
    for (; !delayed_.empty() && delayed_.front().first <= network_.now(); delayed_.pop_front()) {
      hand_over(delayed_.front().second, listener);
    }
    for (const Rank peer : std::exchange(turned_away_, {})) listener.on_room(peer);
    for (const Rank peer : std::exchange(failures, {})) listener.on_failure(peer);
    for (const Rank peer : std::exchange(deaths, {})) listener.on_peer_gone(peer);
  }

  Key make_ring(Rank /*peer*/) override { return ++last_key_; }
  Key expose(Rank /*peer*/, Bytes range, Access /*access*/) override {
    exposed_[++last_key_] = range;
    return last_key_;
  }
  void revoke(Key key) override { REQUIRE(exposed_.erase(key) == 1); }
  void reopen(Rank peer, Epoch epoch) override {
    epochs_[peer] = epoch;
    for (auto* transfers : {&transfers_, &hung_gets_})
      std::erase_if(*transfers, [&](const Transfer& transfer) { return transfer.peer == peer; });
  }
  bool peer_is_busy(Rank peer) override { return !other(peer).inbox_.empty(); }

  std::vector<Rank> failures;
  std::vector<Rank> deaths;
  bool has_failed = false;

private:
  /// A rail that borrows reads and writes the caller's memory at the last moment that it may, which is the
  /// next poll.
  struct Transfer {
    Rank peer = 0;
    TransferId id = 0;
    std::optional<Packet> packet; ///< None for a get.
    Bytes payload;
    std::optional<RemoteAddress> remote;
    MutableBytes get_into;

    bool is_get() const { return !packet; }
  };

  TestRail& other(Rank peer) { return network_.rail(peer, index_); }

  Posted post(const Outbound& frame, Path path, std::optional<RemoteAddress> put_to = std::nullopt) {
    const std::vector<Packet>& arrived = other(frame.peer).inbox_;
    const auto is_leaving = [&](const Transfer& transfer) {
      return transfer.packet && transfer.peer == frame.peer;
    };
    if (arrived.size() + static_cast<std::size_t>(std::ranges::count_if(transfers_, is_leaving)) >=
        setup_.capacity) {
      turned_away_.push_back(frame.peer);
      return Posted::full;
    }
    const auto is_in_buffer = [&](const Packet& packet) {
      return packet.from == rank_ && packet.path == path && packet.epoch == epochs_[frame.peer];
    };
    const auto occupied = std::ranges::count_if(arrived, is_in_buffer) +
                          std::ranges::count_if(transfers_, [&](const Transfer& transfer) {
                            return is_leaving(transfer) && is_in_buffer(*transfer.packet);
                          });
    REQUIRE(occupied <
            (path == Path::ring ? setup_.parameters.ring_slots : setup_.parameters.receive_credits));
    return begin({frame.peer, frame.id,
                  Packet{rank_, frame.peer, index_, path, epochs_[frame.peer], copy_of(frame.header)},
                  frame.payload, put_to});
  }

  Posted begin(const Transfer& transfer) {
    setup_.borrows ? transfers_.push_back(transfer) : carry_out(transfer);
    return setup_.borrows ? Posted::started : Posted::done;
  }

  void carry_out(Transfer transfer) {
    TestRail& peer = other(transfer.peer);
    if (transfer.is_get()) {
      const MutableBytes to = transfer.get_into;
      copy_directly({peer.resolve(*transfer.remote, to.size), to.size}, to.data);
      return;
    }
    if (transfer.remote) {
      copy_directly(transfer.payload, peer.resolve(*transfer.remote, transfer.payload.size));
    } else {
      transfer.packet->payload = copy_of(transfer.payload);
      transfer.packet->payload_size = transfer.payload.size;
    }
    peer.inbox_.push_back(std::move(*transfer.packet));
  }

  void copy_directly(Bytes from, std::byte* to) const {
    copy_bytes(from, to);
    if (from.data != nullptr && to != nullptr && network_.corrupts_direct_copy())
      to[from.size / 2] ^= std::byte{1};
  }

  std::byte* resolve(RemoteAddress at, std::uint64_t size) {
    // As on an adapter, a transfer to a key that has been revoked moves nothing.
    REQUIRE((at.key != 0 && at.key <= last_key_));
    if (!exposed_.contains(at.key)) return nullptr;
    const Bytes range = exposed_[at.key];
    const std::uint64_t offset = at.address - reinterpret_cast<std::uintptr_t>(range.data);
    REQUIRE((offset <= range.size && size <= range.size - offset));
    return const_cast<std::byte*>(range.slice(offset, size).data);
  }

  void meet_fate(Packet packet, RailListener& listener) {
    network_.log.push_back(packet);
    switch (network_.fate(packet)) {
    case Fate::lose: return;
    case Fate::discard:
      if (const Prefix prefix = packet.prefix(); prefix.type != FrameType::ack)
        listener.on_discarded({packet.from, prefix.epoch, prefix.path(), prefix.position});
      return;
    case Fate::delay: delayed_.emplace_back(network_.now() + network_.delay, std::move(packet)); return;
    case Fate::repeat: hand_over(packet, listener); break;
    case Fate::corrupt_header: packet.header.back() ^= std::byte{1}; break;
    case Fate::corrupt_payload:
      (packet.payload.empty() ? packet.header : packet.payload).front() ^= std::byte{1};
      break;
    case Fate::deliver: break;
    }
    hand_over(packet, listener);
  }

  static void hand_over(const Packet& packet, RailListener& listener) {
    listener.on_frame({packet.from,
                       view_of(packet.header),
                       {packet.payload.empty() ? nullptr : packet.payload.data(), packet.payload_size}});
  }

  TestNetwork& network_;
  const RailSetup& setup_;
  Rank rank_;
  RailIndex index_;
  std::vector<Packet> inbox_;
  std::deque<std::pair<Time, Packet>> delayed_;
  std::vector<Transfer> transfers_;
  std::vector<Packet> probes_; ///< They follow the transfers.
  std::vector<Transfer> hung_gets_;
  std::vector<Rank> turned_away_;
  std::map<Rank, Epoch> epochs_;
  std::map<Key, Bytes> exposed_;
  Key last_key_ = 0;
};

TestNetwork::TestNetwork(Setup setup) : setup_(std::move(setup)) {
  for (Rank rank = 0; rank < setup_.ranks; ++rank) {
    EndpointConfig config{
        rank, setup_.ranks, setup_.parameters, {}, {built_in_schedulers().at(setup_.scheduler)()}};
    setup_.install_policies(config.policies);
    config.least_active_peers = setup_.least_active_peers;
    for (const RailSetup& each : setup_.rails) {
      rails_.push_back(std::make_unique<TestRail>(*this, rank, static_cast<RailIndex>(config.rails.size())));
      config.rails.push_back({rails_.back().get(), each.parameters, each.exclusivity});
    }
    endpoints_.push_back(std::make_unique<Endpoint>(std::move(config)));
  }
}

TestNetwork::~TestNetwork() = default;

TestRail& TestNetwork::rail(Rank rank, RailIndex index) {
  return *rails_[static_cast<std::size_t>(rank) * setup_.rails.size() + index];
}

void TestNetwork::report_failure(Rank at, RailIndex index, Rank peer) {
  rail(at, index).failures.push_back(peer);
  rail(at, index).has_failed = true;
}

void TestNetwork::mend(Rank at, RailIndex index) { rail(at, index).has_failed = false; }

void TestNetwork::report_death(Rank at, RailIndex index, Rank peer) {
  rail(at, index).deaths.push_back(peer);
}

std::uint64_t TestNetwork::count(std::uint64_t Counters::*counter) const {
  std::uint64_t total = 0;
  for (const auto& endpoint : endpoints_) total += endpoint->counters().*counter;
  return total;
}

void TestNetwork::step(Time at_most) {
  Time next = now_ + std::min<Time>(at_most, 1s);
  for (Rank rank = 0; rank < setup_.ranks; ++rank) {
    if (!is_awake(rank)) continue;
    next = std::min(next, (*this)[rank].next_deadline());
    for (std::size_t index = 0; index < setup_.rails.size(); ++index) {
      if (!rail(rank, static_cast<RailIndex>(index)).is_quiet()) next = now_;
    }
  }
  now_ = std::max(next, now_ + 1us);
  for (Rank rank = 0; rank < setup_.ranks; ++rank) {
    if (is_awake(rank)) (*this)[rank].progress(now_);
    if (const std::string_view broken = (*this)[rank].check_invariants().broken; !broken.empty())
      FAIL("rank ", rank, ": ", std::string(broken));
  }
}

void TestNetwork::run_for(Time duration) {
  for (const Time end = now_ + duration; now_ < end;) step(end - now_);
}

Status TestNetwork::wait(Rank rank, RequestId request) {
  for (const Time end = now_ + 2min; now_ < end; step()) {
    if (const auto status = (*this)[rank].collect(request)) return *status;
  }
  FAIL("a request of rank ", rank, " never completed");
  return {};
}

void TestNetwork::settle() {
  const auto at_rest = [this] {
    return std::all_of(endpoints_.begin(), endpoints_.end(),
                       [](const auto& endpoint) { return endpoint->settled(); }) &&
           std::all_of(rails_.begin(), rails_.end(), [](const auto& each) { return each->is_quiet(); });
  };
  for (const Time end = now_ + 2min; !at_rest(); step()) REQUIRE(now_ < end);

  for (const auto& each : rails_) CHECK(each->exposures() == 0);
  for (Rank rank = 0; rank < setup_.ranks; ++rank) {
    const Audit audit = (*this)[rank].audit();
    CHECK(audit.requests.size() + audit.unmatched.size() + audit.early_messages + audit.frames_in_use == 0);
    for (const Audit::LinkAudit& link : audit.links) {
      for (const Audit::LinkAudit& back : (*this)[link.peer].audit().links) {
        if (back.peer != rank || back.rail != link.rail || back.epoch != link.epoch) continue;
        // A needless resend may have been lost, with nothing after it.
        for (const std::size_t path : {0, 1})
          CHECK(link.credits[path].spent - back.credits[path].freed_for_peer <=
                (*this)[rank].counters().retransmits);
      }
    }
  }
}

void TestNetwork::transfer(Rank sender, Rank receiver, std::size_t size, SendMode mode) {
  const Data sent = pattern(size, static_cast<unsigned>(log.size()));
  Data received(size);
  const RequestId receive = (*this)[receiver].receive({sender}, into(received));
  Data buffer = sent;
  CHECK(wait(sender, (*this)[sender].send({receiver}, from(buffer), mode)).error == Error::none);
  // A send that has completed must not read its buffer again.
  std::ranges::fill(buffer, std::byte{0xdd});
  CHECK(wait(receiver, receive).error == Error::none);
  CHECK(received == sent);
}

Data pattern(std::size_t size, unsigned seed) {
  Data data(size);
  for (std::size_t i = 0; i < size; ++i)
    data[i] = static_cast<std::byte>(mix(i + (std::uint64_t{seed} << 32U) + 1));
  return data;
}

} // namespace twinrail::test
