#pragma once

#include "core/endpoint/endpoint.hpp"
#include "trace/stream_writer.hpp"

namespace twinrail::trace {

/// Writes down all that goes into one endpoint, and all that it decides. It stands between the endpoint and
/// its rails, above any faults, and its owner tells it of each call.
class Recorder final : public core::ChecksumHook {
public:
  using Clock = std::function<core::Time()>;

  /// With a `clock`, calls are timed within their turns. Only a simulation passes one, because reading a real
  /// clock would slow each call.
  Recorder(StreamWriter& stream, core::Rank rank, std::span<core::Rail* const> rails, Clock clock);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() override;

  /// To be given to the endpoint in place of the originals.
  std::span<core::Rail* const> rails() const { return rails_; }

  /// A turn in which no timer is due is written only once something happens in it, or after it.
  [[gnu::noinline]] void on_turn(core::Time now, core::Time next_deadline) {
    stream_.catch_up();
    turn_ = last_call_ = now;
    unwritten_turn_ = now < next_deadline ? now : core::never;
    if (now >= next_deadline) stream_.add<Kind::timer>({}, rank_, now.count(), (now - next_deadline).count());
  }
  /// An empty turn says that no timer went off up to then.
  void on_end(core::Time now, core::Time next_deadline) {
    if (now < next_deadline) stream_.add<Kind::turn>({}, rank_, now.count());
  }
  void on_start(core::Time common_start) { stream_.add<Kind::start>({}, rank_, common_start.count()); }
  [[gnu::noinline]] void on_send(std::uint64_t request, const core::Envelope& to, std::uint64_t size,
                                 core::SendMode mode, std::uint64_t immediate, bool is_counted) {
    time_the_call();
    if (!is_counted) add<Kind::pacing>({});
    add<Kind::send>({}, request, to.peer, to.tag, to.context, size, mode, immediate);
  }
  [[gnu::noinline]] void on_receive(std::uint64_t request, const core::Envelope& from, std::uint64_t size,
                                    core::WideTag ignore) {
    time_the_call();
    add<Kind::receive>({}, request, from.peer, from.tag, from.context, size, ignore);
  }
  [[gnu::noinline]] void on_claim(std::uint64_t request, const core::Envelope& from, core::WideTag ignore) {
    time_the_call();
    add<Kind::claim>({}, request, from.peer, from.tag, from.context, ignore);
  }
  [[gnu::noinline]] void on_fetch(std::uint64_t request, std::uint64_t size) {
    time_the_call();
    add<Kind::fetch>({}, request, size);
  }
  [[gnu::noinline]] void on_cancel(std::uint64_t request) {
    time_the_call();
    add<Kind::cancel>({}, request);
  }
  [[gnu::noinline]] void on_probe(std::uint64_t request, const core::Envelope& from) {
    time_the_call();
    add<Kind::probe>({}, request, from.peer, from.tag, from.context);
  }
  [[gnu::noinline]] void on_collected(const core::Status& status) {
    const core::Envelope& envelope = status.envelope;
    time_the_call();
    add<Kind::complete>({}, status.cookie, envelope.peer, envelope.tag, envelope.context, status.length,
                        status.ordinal, status.error);
  }
  [[gnu::noinline]] void on_compute(core::Time duration) {
    time_the_call();
    add<Kind::compute>({}, duration.count());
  }
  [[gnu::noinline]] void on_flush() {
    time_the_call();
    add<Kind::flush>({});
  }
  /// Before the arrival of a frame that waited in a simulated network.
  void on_held_up(std::size_t rail, core::Rank peer, core::Time queued, core::Time paused) {
    add<Kind::held_up>({}, rail, peer, queued.count(), paused.count());
  }
  void on_rail_event(const core::RailEvent& event) {
    add<Kind::announce>({}, event.rail, event.peer, event.type);
  }

private:
  class Tap;

  bool holds(core::ChecksumHook::Part part, bool is_right) override {
    if (!is_right) add<Kind::bad_sum>({}, part);
    return is_right;
  }

  void time_the_call() {
    if (!clock_ || clock_() == last_call_) return;
    last_call_ = clock_();
    add<Kind::lag>({}, (last_call_ - turn_).count());
  }

  template <Kind K> void add(core::Bytes header, auto... values) {
    if (unwritten_turn_ != core::never)
      stream_.add<Kind::turn>({}, rank_, std::exchange(unwritten_turn_, core::never).count());
    stream_.add<K>(header, values...);
  }

  StreamWriter& stream_;
  core::Rank rank_;
  Clock clock_;
  std::vector<std::unique_ptr<Tap>> taps_;
  std::vector<core::Rail*> rails_;
  core::Time unwritten_turn_ = core::never;
  core::Time turn_{};
  core::Time last_call_{};
};

} // namespace twinrail::trace
