#include "trace/recorder.hpp"

#include <bit>

namespace twinrail::trace {

using core::Posted;
using core::Rank;

/// Records one rail. A decision is written after it is carried out, so that it has the rail's answer and does
/// not delay the frame.
class Recorder::Tap final : public core::Rail, private core::RailListener {
public:
  Tap(Recorder& recorder, core::Rail& inner, std::size_t index)
      : recorder_(recorder), inner_(inner), index_(index) {}

  std::optional<core::Route> connect(Rank peer) override {
    const auto answer = inner_.connect(peer);
    const core::Route route = answer.value_or(core::Route());
    add<Kind::connect>(peer, abilities_of(answer), route.latency.count(), route.jitter.count(),
                       std::bit_cast<std::int64_t>(route.bandwidth), route.packet_size, route.window);
    return answer;
  }
  Posted try_send(const core::Outbound& frame) override {
    return transmitted(frame, Way::queue, 0, inner_.try_send(frame));
  }
  Posted try_write(const core::Outbound& frame, core::Key ring, std::uint32_t slot) override {
    return transmitted(frame, Way::ring, slot, inner_.try_write(frame, ring, slot));
  }
  Posted try_put(const core::Outbound& frame, core::RemoteAddress to) override {
    return transmitted(frame, Way::put, 0, inner_.try_put(frame, to));
  }
  Posted try_ack(Rank peer, core::Bytes header) override {
    return transmitted({peer, header}, Way::ack, 0, inner_.try_ack(peer, header));
  }
  Posted try_control(Rank peer, core::Bytes header) override {
    return transmitted({peer, header}, Way::control, 0, inner_.try_control(peer, header));
  }
  Posted try_probe(Rank peer, core::Bytes header) override {
    return transmitted({peer, header}, Way::probe, 0, inner_.try_probe(peer, header));
  }
  bool sends_in_batches() const override { return inner_.sends_in_batches(); }
  void flush() override { inner_.flush(); }
  Posted try_get(Rank peer, core::RemoteAddress from, core::MutableBytes to, core::TransferId id) override {
    return answered<Kind::get>(inner_.try_get(peer, from, to, id), peer, to.size, id);
  }
  core::Key make_ring(Rank peer) override { return answered<Kind::make_ring>(inner_.make_ring(peer), peer); }
  core::Key expose(Rank peer, core::Bytes range, core::Access access) override {
    return answered<Kind::expose>(inner_.expose(peer, range, access), peer, range.size, access);
  }
  bool peer_is_busy(Rank peer) override { return answered<Kind::ask_busy>(inner_.peer_is_busy(peer), peer); }
  void revoke(core::Key key) override {
    inner_.revoke(key);
    add<Kind::revoke>(key);
  }
  void release(core::Key key) override {
    inner_.release(key);
    add<Kind::release>(key);
  }
  void begin_puts(core::Bytes message) override { inner_.begin_puts(message); }
  void end_puts(core::Bytes message) override { inner_.end_puts(message); }
  void reopen(Rank peer, core::Epoch epoch) override {
    inner_.reopen(peer, epoch);
    add<Kind::reopen>(peer, epoch);
  }
  void poll(core::RailListener& listener) override {
    listener_ = &listener;
    inner_.poll(*this);
  }

private:
  // News is written first, so that it is in the trace if the core crashes on it.
  void on_frame(const core::Inbound& frame) override {
    recorder_.add<Kind::arrive>(frame.header, index_, frame.peer, frame.payload.size, frame.marked_bytes);
    listener_->on_frame(frame);
  }
  void on_discarded(const core::Discarded& frame) override {
    add<Kind::discard>(frame.peer, frame.epoch, way_of(frame.path), frame.position, frame.size);
    listener_->on_discarded(frame);
  }
  void on_sent(Rank peer, core::TransferId id) override {
    pass_on<Kind::sent>(&RailListener::on_sent, peer, id);
  }
  void on_got(Rank peer, core::TransferId id) override {
    pass_on<Kind::got>(&RailListener::on_got, peer, id);
  }
  void on_room(Rank peer) override { pass_on<Kind::room>(&RailListener::on_room, peer); }
  void on_failure(Rank peer) override { pass_on<Kind::failure>(&RailListener::on_failure, peer); }
  void on_peer_gone(Rank peer) override { pass_on<Kind::gone>(&RailListener::on_peer_gone, peer); }

  template <Kind K> void add(auto... values) { recorder_.add<K>({}, index_, values...); }

  template <Kind K> void pass_on(auto method, auto... values) {
    add<K>(values...);
    (listener_->*method)(values...);
  }

  template <Kind K, class Answer> Answer answered(Answer answer, auto... values) {
    add<K>(values..., answer);
    return answer;
  }

  Posted transmitted(const core::Outbound& frame, Way way, std::uint32_t slot, Posted answer) {
    recorder_.add<Kind::transmit>(frame.header, index_, frame.peer, way, frame.lane, slot, frame.payload.size,
                                  frame.id, answer);
    return answer;
  }

  Recorder& recorder_;
  core::Rail& inner_;
  std::size_t index_;
  core::RailListener* listener_ = nullptr;
};

Recorder::Recorder(StreamWriter& stream, Rank rank, std::span<core::Rail* const> rails, Clock clock)
    : stream_(stream), rank_(rank), clock_(std::move(clock)) {
  for (core::Rail* rail : rails)
    rails_.push_back(taps_.emplace_back(std::make_unique<Tap>(*this, *rail, rails_.size())).get());
}

Recorder::~Recorder() = default;

} // namespace twinrail::trace
