#include "core/endpoint/endpoint.hpp"

#include <stdexcept>

#include "core/endpoint/peer_table.hpp"
#include "core/prefetch.hpp"

namespace twinrail::core {
namespace {

[[noreturn]] [[gnu::noinline]] void refuse(const char* what) { throw std::invalid_argument(what); }

void require(bool condition, const char* what) {
  if (!condition) refuse(what);
}

std::unique_ptr<Scheduler> checked(std::unique_ptr<Scheduler> scheduler) {
  require(scheduler != nullptr, "an endpoint needs a scheduler");
  return scheduler;
}

Audit::OpenRequest describe(const SendRequest& send, Rank self) {
  using Phase = SendRequest::Phase;
  Audit::OpenRequest open{Audit::RequestState::sending, send.envelope, send.buffer.size()};
  if (send.phase == Phase::queued) open.state = Audit::RequestState::queued;
  if (send.phase == Phase::awaiting_match || send.envelope.peer == self)
    open.state = Audit::RequestState::awaiting_match;
  if (send.phase == Phase::cleared) open.bytes_done = send.rendezvous.next_offset;
  return open;
}

Audit::OpenRequest describe(const ReceiveRequest& receive) {
  if (receive.phase == ReceiveRequest::Phase::posted) {
    return {Audit::RequestState::posted,
            receive.envelope,
            receive.buffer.size(),
            0,
            receive.is_probe,
            receive.ignore};
  }
  if (receive.phase == ReceiveRequest::Phase::claimed)
    return {Audit::RequestState::receiving, receive.status.envelope, receive.status.length};
  return {Audit::RequestState::receiving, receive.status.envelope, receive.accepted,
          receive.accepted - receive.missing};
}

Audit::LinkAudit describe(const Link::Record& link, Rank peer) {
  const auto credits = [&](Path path) {
    const auto index = static_cast<std::size_t>(path);
    const CreditBalance& balance = link.out.balances[index];
    return Audit::Credits{balance.capacity(), balance.spent(), balance.returned(), link.in.freed[index]};
  };
  return {.peer = peer,
          .rail = link.rail,
          .epoch = link.epoch,
          .up = true,
          .credits = {credits(Path::queue), credits(Path::ring)}};
}

Audit::LinkAudit describe(const Link& link, Rank peer) {
  Audit::LinkAudit audit = describe(link.record(), peer);
  audit.up = !link.health.is_down();
  audit.starved = link.out.awaits_credit();
  audit.awaits_ack = link.out.awaits_ack();
  audit.awaits_rail = link.out.awaits_rail();
  for (const Path path : {Path::queue, Path::ring})
    audit.credits[static_cast<std::size_t>(path)].freed_for_peer = link.in.buffers_freed(path);
  return audit;
}

} // namespace

/// Routes calls and rail events to the part that they concern.
struct Endpoint::Parts final : RailListener {
  explicit Parts(EndpointConfig& config)
      : env(config.self, config.ranks, std::move(config.parameters)),
        scheduler(checked(std::move(config.scheduler))),
        peers(env, requests, *scheduler, inbox, std::max(1U, config.least_active_peers)) {
    require(!config.rails.empty() && config.rails.size() <= max_rails, "an endpoint takes 1 to 8 rails");
    env.plans_stripes = dynamic_cast<const WeightedScheduler*>(scheduler.get()) != nullptr;
    env.eager_reserve = EagerShare::initial_reserve(env);
    env.random_state = mix(mix(config.seed) + static_cast<std::uint64_t>(env.self));
    env.observer = config.observer;
    env.checksum_hook = config.checksum_hook;
    for (const RailBinding& rail : config.rails) {
      env.rails.push_back({rail, static_cast<RailIndex>(env.rails.size())});
      env.least_eager_limit = std::min(env.least_eager_limit, rail.parameters.eager_limit);
      has_batching_rail = has_batching_rail || rail.device->sends_in_batches();
    }
  }

  Channel& channel(Rank rank) { return peers[rank].channel; }

  [[gnu::flatten]] void on_frame(const Inbound& frame) override {
    channel(frame.peer).on_frame(polled, frame);
  }
  void on_discarded(const Discarded& frame) override { channel(frame.peer).on_discarded(polled, frame); }
  void on_sent(Rank peer, TransferId id) override { channel(peer).on_sent(polled, id); }
  void on_got(Rank peer, TransferId id) override { channel(peer).on_got(polled, id); }
  void on_room(Rank peer) override { channel(peer).on_room(polled); }
  void on_failure(Rank peer) override { channel(peer).on_failure(polled); }
  void on_peer_gone(Rank peer) override { channel(peer).on_peer_gone(polled); }

  void check_source(const Envelope& from, WideTag ignore) const {
    require(from.peer >= any_source && from.peer < env.ranks, "the source is not a rank");
    require((from.tag != any_tag && ignore == 0) || !env.parameters.is_ordered_by_tag(from.context),
            "this context forbids any-tag receives");
  }

  void check_destination(const Envelope& to) const {
    require(to.peer >= 0 && to.peer < env.ranks, "the destination is not a rank");
    require(to.tag != any_tag, "a send cannot have any_tag");
  }

  SendRequest& new_send(const Envelope& to, const SendBuffer& buffer, SendMode mode, std::uint64_t cookie,
                        std::uint64_t immediate = 0) {
    check_destination(to);
    return requests.new_send(to, buffer, mode, cookie, immediate);
  }

  ReceiveRequest& new_receive(const Envelope& from, const ReceiveBuffer& buffer, std::uint64_t cookie,
                              WideTag ignore = 0) {
    check_source(from, ignore);
    return requests.new_receive(from, buffer, cookie, ignore);
  }

  RequestId start(SendRequest& send) {
    send.state = Request::State::active;
    send.phase = SendRequest::Phase::queued;
    send.status.envelope = send.envelope;
    send.status.length = send.buffer.size();
    Peer* peer = send.envelope.peer != env.self ? &peers[send.envelope.peer] : nullptr;
    send.status.ordinal = peer != nullptr ? peer->outbox.take_ordinal(send.envelope)
                                          : sent_to_self[env.parameters.ordering_key(send.envelope)]++;

    const bool buffer_now = send.mode == SendMode::buffered && (peer == nullptr || !peer->channel.failed());
    SendRequest& carrier = buffer_now ? requests.take_over(send) : send;
    peer != nullptr ? peer->outbox.start(carrier) : inbox.send_to_self(carrier);
    serve_channels();
    return send.id();
  }

  RequestId start(ReceiveRequest& receive) {
    receive.state = Request::State::active;
    const Rank source = receive.envelope.peer;
    inbox.start(receive, source != any_source && source != env.self ? &peers[source] : nullptr);
    serve_channels();
    return receive.id();
  }

  void serve_channels() {
    if (env.agenda.has_work()) serve_agenda();
    if (!has_batching_rail) return;
    for (const LocalRail& rail : env.rails) rail.device->flush();
  }

  [[gnu::noinline]] void serve_agenda() {
    for (;;) {
      // Channels that waited for a buffer go first. Otherwise a busy peer would always get back the buffer
      // that it has just released.
      Channel* waiter = env.agenda.first_pool_waiter();
      if (waiter != nullptr && waiter->take_turn_at_pool()) continue;
      Channel* ready = env.agenda.take_ready();
      if (ready == nullptr) return;
      ready->service();
    }
  }

  Environment env;
  std::unique_ptr<Scheduler> scheduler;
  RequestTable requests;
  Inbox inbox{env, requests};
  PeerTable peers;
  Ordinals sent_to_self;
  RailIndex polled = 0;
  bool has_batching_rail = false;
};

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

RequestId Endpoint::probe(const Envelope& from, std::uint64_t cookie, WideTag ignore) {
  ReceiveRequest& probe = parts_->new_receive(from, {}, cookie, ignore);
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

RequestId Endpoint::prepare_send(const Envelope& to, const SendBuffer& buffer, SendMode mode,
                                 std::uint64_t cookie) {
  SendRequest& send = parts_->new_send(to, buffer, mode, cookie);
  send.persistent = true;
  return send.id();
}

RequestId Endpoint::prepare_receive(const Envelope& from, const ReceiveBuffer& buffer, std::uint64_t cookie) {
  ReceiveRequest& receive = parts_->new_receive(from, buffer, cookie);
  receive.persistent = true;
  return receive.id();
}

void Endpoint::start(RequestId id) {
  Request& request = parts_->requests.get(id);
  require(request.state == Request::State::idle, "the request is running, or has not been collected");
  id.is_send != 0 ? parts_->start(static_cast<SendRequest&>(request))
                  : parts_->start(static_cast<ReceiveRequest&>(request));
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

RailCounters Endpoint::rail_counters(RailIndex rail) const { return parts_->env.rails.at(rail).counters; }

void Endpoint::reset_counters() {
  parts_->env.counters = {};
  parts_->env.reached = 0;
  for (LocalRail& rail : parts_->env.rails) rail.counters = {};
}

Audit Endpoint::audit() const {
  const Parts& parts = *parts_;
  Audit audit{.frames_in_use = parts.env.pool.in_use(),
              .frames_allocated = parts.env.pool.allocated(),
              .early_messages = parts.inbox.early_messages()};
  parts.requests.sends().for_each([&](const SendRequest& send) {
    if (send.state == Request::State::active)
      audit.requests.emplace_back(describe(send, parts.env.self)).cookie = send.status.cookie;
  });
  parts.requests.receives().for_each([&](const ReceiveRequest& receive) {
    if (receive.state == Request::State::active)
      audit.requests.emplace_back(describe(receive)).cookie = receive.status.cookie;
  });
  parts.inbox.matcher().for_each_arrival([&](const Arrival& arrival) {
    audit.unmatched.push_back({arrival.message.envelope, arrival.message.length});
  });
  parts.peers.for_each_active([&](const Peer& peer) {
    if (peer.channel.failed()) return;
    for (const Link& link : peer.channel.links()) audit.links.push_back(describe(link, peer.channel.peer()));
  });
  parts.peers.for_each_idle([&](Rank rank, const Peer::Record& record) {
    for (const Link::Record& link : record.channel.links.links) audit.links.push_back(describe(link, rank));
  });
  return audit;
}

InvariantCheck Endpoint::check_invariants() const {
  const Parts& parts = *parts_;
  InvariantCheck check;
  std::size_t frames = 0;
  std::size_t borrowing_frames = 0;
  parts.peers.for_each_active([&](const Peer& peer) {
    ++check.items_examined;
    peer.channel.check_invariants(check);
    peer.channel.for_each_frame([&](const OutgoingFrame& frame) {
      ++frames;
      if (frame.state.request == nullptr) return;
      ++borrowing_frames;
      check.require(frame.state.request->state == Request::State::active,
                    "a frame may still read the buffer of a send that has completed");
    });
  });
  parts.requests.sends().for_each([&](const SendRequest& send) {
    if (send.state == Request::State::active && send.phase != SendRequest::Phase::queued)
      borrowing_frames -= send.open_frames;
  });
  check.require(frames == parts.env.pool.in_use(), "a frame of the pool belongs to no channel");
  check.require(borrowing_frames == 0, "a send's count of open frames is wrong");
  parts.inbox.check_invariants(check);
  check.items_examined += frames + parts.requests.sends().capacity();
  return check;
}

} // namespace twinrail::core
