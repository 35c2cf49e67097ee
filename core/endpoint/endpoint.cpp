#include "core/endpoint/endpoint.hpp"

#include <stdexcept>

#include "core/messages/inbox.hpp"
#include "core/messages/outbox.hpp"

namespace twinrail::core {
namespace {

[[noreturn]] [[gnu::noinline]] void refuse(const char* what) { throw std::invalid_argument(what); }

void require(bool condition, const char* what) {
  if (!condition) refuse(what);
}

Audit::OpenRequest describe(const SendRequest& send, Rank self) {
  using Phase = SendRequest::Phase;
  Audit::OpenRequest open{Audit::Stage::sending, send.envelope, send.buffer.size()};
  if (send.phase == Phase::queued) open.stage = Audit::Stage::queued;
  if (send.phase == Phase::awaiting_match || send.envelope.peer == self)
    open.stage = Audit::Stage::awaiting_match;
  if (send.phase == Phase::cleared) open.bytes_done = send.rendezvous.next_offset;
  return open;
}

Audit::OpenRequest describe(const ReceiveRequest& receive) {
  if (receive.phase == ReceiveRequest::Phase::posted) {
    return {Audit::Stage::posted, receive.envelope, receive.buffer.size(), 0, receive.is_probe};
  }
  return {Audit::Stage::receiving, receive.status.envelope, receive.accepted,
          receive.accepted - receive.missing};
}

Audit::LinkBooks describe(const Link& link, Rank peer) {
  const auto credits = [&](Path path) {
    const CreditBalance& balance = link.out.balance(path);
    return Audit::Credits{balance.capacity(), balance.spent(), balance.returned(), link.in.freed(path)};
  };
  return {.peer = peer,
          .rail = link.port->index,
          .epoch = link.epoch,
          .up = link.up,
          .starved = link.out.awaits_credit(),
          .awaits_ack = link.out.awaits_ack(),
          .awaits_rail = link.out.awaits_rail(),
          .credits = {credits(Path::queue), credits(Path::ring)}};
}

} // namespace

/// Routes calls and rail events to the part that they concern.
struct Endpoint::Parts final : RailListener {
  explicit Parts(EndpointConfig& config)
      : env(config.self, config.ranks, std::move(config.parameters)), scheduler(std::move(config.scheduler)) {
    require(!config.rails.empty() && config.rails.size() <= max_rails, "an endpoint takes 1 to 8 rails");
    require(scheduler != nullptr, "an endpoint needs a scheduler");
    env.observer = config.observer;
    env.sum_judge = config.sum_judge;
    for (const RailBinding& rail : config.rails) {
      env.ports.push_back({rail, static_cast<RailIndex>(env.ports.size())});
      env.least_eager_limit = std::min(env.least_eager_limit, rail.parameters.eager_limit);
    }
  }

  Outbox& outbox(Rank peer) {
    if (recent_peer != peer) {
      recent = &find_or_make_outbox(peer);
      recent_peer = peer;
    }
    return *recent;
  }

  [[gnu::noinline]] Outbox& find_or_make_outbox(Rank peer) {
    Outbox*& known = outbox_by_peer[static_cast<std::uint64_t>(peer)];
    if (known == nullptr) {
      known = outboxes.emplace_back(std::make_unique<Outbox>(env, requests, *scheduler, peer, inbox)).get();
    }
    return *known;
  }

  Channel& channel(Rank peer) { return outbox(peer).channel(); }

  void on_frame(const Inbound& frame) override { channel(frame.peer).on_frame(polled, frame); }
  void on_freed(Rank peer, Path path) override { channel(peer).on_freed(polled, path); }
  void on_sent(Rank peer, Token token) override { channel(peer).on_sent(polled, token); }
  void on_got(Rank peer, Token token) override { channel(peer).on_got(polled, token); }
  void on_room(Rank peer) override { channel(peer).on_room(polled); }
  void on_failure(Rank peer) override { channel(peer).on_failure(polled); }

  void check_source(const Envelope& from) const {
    require(from.peer >= any_source && from.peer < env.ranks, "the source is not a rank");
    require(from.tag >= any_tag, "a tag cannot be negative");
    require(from.tag != any_tag || !env.parameters.is_ordered_by_tag(from.context),
            "this context forbids any-tag receives");
  }

  void check_destination(const Envelope& to) const {
    require(to.peer >= 0 && to.peer < env.ranks, "the destination is not a rank");
    require(to.tag >= 0, "a tag cannot be negative");
  }

  SendRequest& new_send(const Envelope& to, const SendBuffer& buffer, SendMode mode, std::uint64_t cookie) {
    check_destination(to);
    return requests.new_send(to, buffer, mode, cookie);
  }

  ReceiveRequest& new_receive(const Envelope& from, const ReceiveBuffer& buffer, std::uint64_t cookie) {
    check_source(from);
    return requests.new_receive(from, buffer, cookie);
  }

  RequestId start(SendRequest& send) {
    send.state = Request::State::active;
    send.phase = SendRequest::Phase::queued;
    send.status.envelope = send.envelope;
    send.status.length = send.buffer.size();
    Outbox* peer = send.envelope.peer != env.self ? &outbox(send.envelope.peer) : nullptr;
    Ordinals& ordinals = peer != nullptr ? peer->channel().sent_ordinals : sent_to_self;
    send.status.ordinal = ordinals[env.parameters.ordering_key(send.envelope)]++;

    const bool buffer_now = send.mode == SendMode::buffered && (peer == nullptr || !peer->channel().failed());
    SendRequest& carrier = buffer_now ? requests.take_over(send) : send;
    peer != nullptr ? peer->start(carrier) : inbox.send_to_self(carrier);
    serve_channels();
    return send.id();
  }

  RequestId start(ReceiveRequest& receive) {
    receive.state = Request::State::active;
    receive.status = {.envelope = receive.envelope, .cookie = receive.status.cookie};
    const Rank source = receive.envelope.peer;
    inbox.start(receive, source != any_source && source != env.self ? &channel(source) : nullptr);
    serve_channels();
    return receive.id();
  }

  void serve_channels() {
    if (env.agenda.has_work()) serve_agenda();
  }

  [[gnu::noinline]] void serve_agenda() {
    for (;;) {
      // Those who waited for a buffer go first, or a busy peer would always take back its own.
      if (env.agenda.pool_waiters() > 0 && env.pool.take_replenished()) {
        for (std::size_t left = env.agenda.pool_waiters(); left > 0 && !env.pool.exhausted(); --left) {
          env.agenda.take_pool_waiter().service();
        }
      } else if (Channel* ready = env.agenda.take_ready()) {
        ready->service();
      } else {
        return;
      }
    }
  }

  Environment env;
  std::unique_ptr<Scheduler> scheduler;
  RequestTable requests;
  Inbox inbox{env, requests};
  std::vector<std::unique_ptr<Outbox>> outboxes;
  FlatMap<std::uint64_t, Outbox*> outbox_by_peer;
  Rank recent_peer = any_source;
  Outbox* recent = nullptr;
  Ordinals sent_to_self;
  RailIndex polled = 0;
};

Endpoint::Endpoint(EndpointConfig config) : parts_(std::make_unique<Parts>(config)) {}
Endpoint::~Endpoint() = default;

RequestId Endpoint::send(const Envelope& to, const SendBuffer& buffer, SendMode mode, std::uint64_t cookie) {
  return parts_->start(parts_->new_send(to, buffer, mode, cookie));
}

[[gnu::flatten]] [[gnu::noinline]] bool Endpoint::try_send(const Envelope& to, Bytes bytes,
                                                           std::uint64_t& ordinal) {
  parts_->check_destination(to);
  if (to.peer == parts_->env.self) return false;
  const bool is_sent = parts_->outbox(to.peer).try_send(to, bytes, ordinal);
  parts_->serve_channels();
  return is_sent;
}

RequestId Endpoint::receive(const Envelope& from, const ReceiveBuffer& buffer, std::uint64_t cookie) {
  return parts_->start(parts_->new_receive(from, buffer, cookie));
}

RequestId Endpoint::probe(const Envelope& from, std::uint64_t cookie) {
  ReceiveRequest& probe = parts_->new_receive(from, {}, cookie);
  probe.is_probe = true;
  return parts_->start(probe);
}

std::optional<Status> Endpoint::try_probe(const Envelope& from) {
  parts_->check_source(from);
  return parts_->inbox.peek(from);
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
  for (Port& port : env.ports) {
    parts_->polled = port.index;
    port.rail->poll(*parts_);
  }
  while (Channel* due = env.agenda.take_due(now)) due->on_alarm();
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

RailCounters Endpoint::rail_counters(RailIndex rail) const { return parts_->env.ports.at(rail).counters; }

void Endpoint::reset_counters() {
  parts_->env.counters = {};
  parts_->env.reached = 0;
  for (Port& port : parts_->env.ports) port.counters = {};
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
  for (const auto& outbox : parts.outboxes) {
    const Channel& channel = outbox->channel();
    if (channel.failed()) continue;
    for (const Link& link : channel.links()) audit.links.push_back(describe(link, channel.peer()));
  }
  return audit;
}

} // namespace twinrail::core
