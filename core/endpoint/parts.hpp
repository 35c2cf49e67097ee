#pragma once

#include <stdexcept>

#include "core/endpoint/endpoint.hpp"
#include "core/endpoint/peer_table.hpp"

namespace twinrail::core {

[[noreturn]] [[gnu::noinline]] inline void refuse(const char* what) { throw std::invalid_argument(what); }

inline void require(bool condition, const char* what) {
  if (!condition) refuse(what);
}

/// Routes calls and rail events to the part that they concern.
struct Endpoint::Parts final : RailListener {
  explicit Parts(EndpointConfig& config)
      : env(config.self, config.ranks, std::move(config.parameters), std::move(config.policies)),
        peers(env, requests, inbox, std::max(1U, config.least_active_peers)) {
    require(!config.rails.empty() && config.rails.size() <= max_rails, "an endpoint takes 1 to 8 rails");
    env.plans_stripes = dynamic_cast<const WeightedScheduler*>(env.policies.scheduler.get()) != nullptr;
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
  RequestTable requests;
  Inbox inbox{env, requests};
  PeerTable peers;
  Ordinals sent_to_self;
  RailIndex polled = 0;
  bool has_batching_rail = false;
};

} // namespace twinrail::core
