#include "core/endpoint/endpoint.hpp"

#include "core/endpoint/parts.hpp"
#include "core/prefetch.hpp"

namespace twinrail::core {

Endpoint::Endpoint(EndpointConfig config) : parts_(std::make_unique<Parts>(config)) {}
Endpoint::~Endpoint() = default;

RequestId Endpoint::send(const Envelope& to, const SendBuffer& buffer, SendMode mode, std::uint64_t cookie,
                         std::uint64_t immediate) {
  return parts_->start(parts_->new_send(to, buffer, mode, cookie, immediate));
}

[[gnu::flatten]] [[gnu::noinline]] bool Endpoint::try_send(const Envelope& to, Bytes bytes,
                                                           std::uint64_t& ordinal, std::uint64_t immediate) {
  parts_->check_destination(to);
  if (to.peer == parts_->env.self) return false;
  const bool is_sent = parts_->peers[to.peer].outbox.try_send(to, bytes, ordinal, immediate);
  parts_->serve_channels();
  return is_sent;
}

RequestId Endpoint::receive(const Envelope& from, const ReceiveBuffer& buffer, std::uint64_t cookie,
                            WideTag ignore) {
  return parts_->start(parts_->new_receive(from, buffer, cookie, ignore));
}

RequestId Endpoint::probe(const Envelope& from, std::uint64_t cookie) {
  ReceiveRequest& probe = parts_->new_receive(from, {}, cookie);
  probe.is_probe = true;
  return parts_->start(probe);
}

std::optional<Status> Endpoint::try_probe(const Envelope& from, WideTag ignore) {
  parts_->check_source(from, ignore);
  return parts_->inbox.peek(from, ignore);
}

RequestId Endpoint::claim(const Envelope& from, std::uint64_t cookie, WideTag ignore) {
  require(try_probe(from, ignore).has_value(), "there is no such message to claim");
  ReceiveRequest& receive = parts_->new_receive(from, {}, cookie, ignore);
  receive.state = Request::State::active;
  parts_->inbox.claim(receive);
  return receive.id();
}

void Endpoint::receive_claimed(RequestId id, const ReceiveBuffer& buffer) {
  require(id.is_send == 0, "a send claims no message");
  auto& receive = static_cast<ReceiveRequest&>(parts_->requests.get(id));
  require(receive.state == Request::State::active && receive.phase == ReceiveRequest::Phase::claimed,
          "the request has claimed no message");
  receive.buffer = buffer;
  parts_->inbox.receive_claimed(receive);
  parts_->serve_channels();
}

bool Endpoint::cancel(RequestId id) {
  Request& request = parts_->requests.get(id);
  return id.is_send == 0 && parts_->inbox.cancel(static_cast<ReceiveRequest&>(request));
}

bool Endpoint::is_queued(RequestId send) const {
  const Request& request = parts_->requests.get(send);
  return request.is_send && request.envelope.peer != parts_->env.self &&
         static_cast<const SendRequest&>(request).phase == SendRequest::Phase::queued;
}

void Endpoint::free(RequestId id) { parts_->requests.detach(parts_->requests.get(id)); }

std::optional<Status> Endpoint::collect(RequestId id) {
  Request& request = parts_->requests.get(id);
  if (request.state != Request::State::complete) return std::nullopt;
  return parts_->requests.collect(request);
}

const Status* Endpoint::collect_any() {
  Request* request = parts_->requests.oldest_complete();
  return request != nullptr ? &parts_->requests.collect(*request) : nullptr;
}

bool Endpoint::has_completions() const { return parts_->requests.oldest_complete() != nullptr; }

void Endpoint::progress(Time now) {
  Environment& env = parts_->env;
  assert(now >= env.now);
  env.now = now;
  // Rails come before timers, so that an ack that has arrived is never taken for a missing one.
  for (LocalRail& rail : env.rails) {
    parts_->polled = rail.index;
    rail.device->poll(*parts_);
  }
  while (Channel* due = env.agenda.take_due(now)) due->on_alarm();
  parts_->serve_channels();
}

void Endpoint::prefetch(int step) const {
  if (step == 0) return core::prefetch(parts_.get());
  core::prefetch(parts_->env.rails.data());
  core::prefetch(parts_->peers.recent());
}

bool Endpoint::may_owe_acks() const { return parts_->env.agenda.has_delayed_acks(); }

void Endpoint::flush_acks() {
  while (Channel* channel = parts_->env.agenda.take_delaying_acks()) channel->end_ack_delays();
  parts_->serve_channels();
}

Time Endpoint::next_deadline() const { return parts_->env.agenda.next_alarm(); }

bool Endpoint::settled() const {
  if (parts_->env.pool.in_use() > 0) return false;
  bool sending = false;
  if (parts_->requests.sends().in_use() > 0) {
    parts_->requests.sends().for_each([&](const SendRequest& send) {
      // A message to self needs nothing but its receive.
      sending = sending || (send.state == Request::State::active && send.envelope.peer != parts_->env.self);
    });
  }
  return !sending;
}

const Counters& Endpoint::counters() const { return parts_->env.counters; }

States Endpoint::states_reached() const { return parts_->env.reached; }

std::string Endpoint::policy_failure() const {
  for (const PolicyGuard* guard : parts_->env.policies.guards) {
    if (!guard->failure().empty()) return guard->failure();
  }
  return "";
}

RailCounters Endpoint::rail_counters(RailIndex rail) const { return parts_->env.rails.at(rail).counters; }

void Endpoint::reset_counters() {
  parts_->env.counters = {};
  parts_->env.reached = 0;
  for (LocalRail& rail : parts_->env.rails) rail.counters = {};
}

} // namespace twinrail::core
