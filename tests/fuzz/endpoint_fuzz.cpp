// Feeds one endpoint whatever a broken peer could send, with checksums off so that it gets past them.
// Memory errors, failed assertions and broken invariants are the findings.

#include <fuzzer/FuzzedDataProvider.h>

#include <list>
#include <map>

#include "core/endpoint/endpoint.hpp"
#include "core/wire.hpp"

namespace {

using namespace twinrail::core;
using Data = std::vector<std::byte>;

constexpr Rank ranks = 3;

/// Mostly small, since handles, numbers and sizes mean something only then.
template <class T> T plausible(FuzzedDataProvider& input) {
  const auto value = input.ConsumeIntegral<std::uint8_t>();
  return value < 250 ? static_cast<T>(value < 200 ? value % 8 : value - 200) : input.ConsumeIntegral<T>();
}

Data make_header(FuzzedDataProvider& input) {
  const auto kind = input.ConsumeIntegralInRange<std::uint8_t>(0, 5);
  if (kind == 0)
    return input.ConsumeBytes<std::byte>(input.ConsumeIntegralInRange<std::size_t>(0, max_header + 8));

  const auto u32 = [&] { return plausible<std::uint32_t>(input); };
  const auto u64 = [&] { return plausible<std::uint64_t>(input); };
  const auto message = [&] { return EagerBody{plausible<Tag>(input), u32(), input.ConsumeBool()}; };
  Header<max_header> header;
  header.prefix() = {
      0,    {}, input.ConsumeIntegral<std::uint8_t>(), plausible<Epoch>(input), u32(), u32(), {u32(), u32()},
      u32()};
  switch (const auto type = static_cast<FrameType>(kind)) {
  case FrameType::eager: header.set(type, message()); break;
  case FrameType::rendezvous: header.set(type, RendezvousBody{message(), u32(), u64()}); break;
  case FrameType::clear_to_send:
    header.set(type, ClearToSendBody{u32(), u32(), u64(), u64(), {u64(), u64()}});
    break;
  case FrameType::fragment: {
    const FragmentBody body{u32(), u32(), u64(), static_cast<Movement>(plausible<std::uint8_t>(input))};
    header.set(type, body, body.movement == Movement::get ? sizeof(body) : offsetof(FragmentBody, source));
    break;
  }
  case FrameType::ack:
    header.set(type, AckBody{u64(), {u32(), u32(), u32()}, u32(), {u64(), u64()}},
               8 * input.ConsumeIntegralInRange<std::size_t>(1, 5));
    break;
  }
  std::vector<std::byte> bytes(header.bytes().data, header.bytes().data + header.bytes().size);
  if (header.prefix().type <= FrameType::rendezvous && input.ConsumeBool()) {
    const WideFields wide(plausible<WideTag>(input), u64());
    std::ranges::copy(std::as_bytes(std::span(&wide, 1)), std::back_inserter(bytes));
  }
  return bytes;
}

/// Keeps a rail's contract, but leaves every choice to the input. It touches all memory that it is lent,
/// at the last moment it may, so that the sanitizer sees any that is not the endpoint's to lend.
class FuzzedRail final : public Rail {
public:
  explicit FuzzedRail(FuzzedDataProvider& input) : input_(input) {}

  std::optional<Route> connect(Rank /*peer*/) override {
    return Route{Time(1000), 1e9, {}, true, true, input_.ConsumeBool(), input_.ConsumeBool()};
  }
  Posted try_send(const Outbound& frame) override { return lend({frame.peer, frame.id, frame.payload}); }
  Posted try_write(const Outbound& frame, Key /*ring*/, std::uint32_t /*slot*/) override {
    return try_send(frame);
  }
  Posted try_put(const Outbound& frame, RemoteAddress /*to*/) override {
    return one_in(16) ? Posted::refused : try_send(frame);
  }
  Posted try_get(Rank peer, RemoteAddress /*from*/, MutableBytes to, TransferId id) override {
    return one_in(16) ? Posted::refused : lend({peer, id, as_const(to), true});
  }
  Posted try_ack(Rank /*peer*/, Bytes /*header*/) override {
    return one_in(16) ? Posted::full : Posted::done;
  }
  Posted try_probe(Rank peer, Bytes header) override { return try_ack(peer, header); }
  Key make_ring(Rank /*peer*/) override { return 1; }
  Key expose(Rank /*peer*/, Bytes range, Access /*access*/) override { return checksum(range) | 1U; }
  void revoke(Key /*key*/) override {}
  void reopen(Rank peer, Epoch /*epoch*/) override {
    std::erase_if(loans_, [&](const Loan& loan) { return loan.peer == peer; });
  }
  bool peer_is_busy(Rank /*peer*/) override { return input_.ConsumeBool(); }

  void poll(RailListener& listener) override {
    while (input_.ConsumeBool()) {
      const Rank peer = input_.ConsumeIntegralInRange(1, ranks - 1);
      const int event = input_.ConsumeIntegralInRange(0, 15);
      if (event < 11) {
        const Data header = make_header(input_);
        const Data payload(plausible<std::uint8_t>(input_));
        listener.on_frame({peer, {header.data(), header.size()}, {payload.data(), payload.size()}});
      } else if (event == 11) {
        listener.on_discarded({peer, plausible<Epoch>(input_),
                               input_.PickValueInArray({Path::queue, Path::ring, Path::control}),
                               plausible<Sequence>(input_)});
      } else if (event < 14 && !loans_.empty()) {
        const Loan loan = loans_.front();
        loans_.pop_front();
        touch(loan.bytes);
        loan.is_get ? listener.on_got(loan.peer, loan.id) : listener.on_sent(loan.peer, loan.id);
      } else {
        event == 15 ? (one_in(4) ? listener.on_peer_gone(peer) : listener.on_failure(peer))
                    : listener.on_room(peer);
      }
    }
  }

private:
  struct Loan {
    Rank peer;
    TransferId id;
    Bytes bytes;
    bool is_get = false;
  };

  bool one_in(int odds) { return input_.ConsumeIntegralInRange(1, odds) == odds; }
  void touch(Bytes bytes) { seen_.assign(bytes); }

  Posted lend(const Loan& loan) {
    if (one_in(8)) return one_in(4) ? Posted::failed : Posted::full;
    touch(loan.bytes);
    if (input_.ConsumeBool()) return Posted::done;
    loans_.push_back(loan);
    return Posted::started;
  }

  FuzzedDataProvider& input_;
  std::list<Loan> loans_;
  PayloadCopy seen_;
};

EndpointConfig configure(FuzzedDataProvider& input, std::span<FuzzedRail> rails) {
  EndpointConfig config{
      0, ranks, {}, {}, {built_in_schedulers().at(input.PickValueInArray({"weighted", "adaptive"}))()}};
  config.parameters.checksum = false;
  config.parameters.reliability = input.ConsumeBool();
  config.parameters.max_retries = 1;
  config.parameters.fragment_pool = input.ConsumeIntegralInRange(1, 8);
  config.parameters.unexpected_limit = input.ConsumeIntegralInRange(0, 64);
  for (FuzzedRail& rail : rails) {
    config.rails.push_back({&rail,
                            {.eager_limit = 4,
                             .min_fragment_size = 1,
                             .fragment_size = 4,
                             .transfer = Transfer::alternate,
                             .ring_slots = 2,
                             .ring_threshold = 1,
                             .receive_credits = 4}});
  }
  return config;
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  std::array<FuzzedRail, 2> rails{FuzzedRail(input), FuzzedRail(input)};
  // Each buffer is freed as its request completes, so that any later use of it is caught.
  std::map<std::uint64_t, Data> buffers;
  Endpoint endpoint(configure(input, rails));
  Time now{};
  for (std::uint64_t cookie = 0; input.remaining_bytes() > 0; ++cookie) {
    const int action = input.ConsumeIntegralInRange(0, 3);
    if (action < 2) {
      Data& buffer = buffers[cookie] = Data(input.ConsumeIntegralInRange<std::size_t>(0, 40));
      const Envelope envelope{input.ConsumeIntegralInRange(-action, ranks - 1),
                              input.ConsumeIntegralInRange(-action, 1)};
      std::uint64_t ordinal = 0;
      if (action == 0 && input.ConsumeBool() &&
          endpoint.try_send(envelope, {buffer.data(), buffer.size()}, ordinal)) {
        buffers.erase(cookie);
        continue;
      }
      action == 0 ? endpoint.send(envelope, {buffer.data(), buffer.size()},
                                  static_cast<SendMode>(input.ConsumeIntegralInRange(0, 2)), cookie)
                  : endpoint.receive(envelope, {buffer.data(), buffer.size()}, cookie);
    } else {
      if (action == 3 && endpoint.next_deadline() != never) now = std::max(now, endpoint.next_deadline());
      endpoint.progress(now);
    }
    while (const Status* status = endpoint.collect_any()) buffers.erase(status->cookie);
    // It is the senders who keep to their shares of that limit, and these do not.
    constexpr std::string_view excused = "unmatched messages hold more than unexpected_limit";
    if (const std::string_view broken = endpoint.check_invariants().broken;
        !broken.empty() && broken != excused)
      throw std::logic_error(std::string(broken));
  }
  return 0;
}
