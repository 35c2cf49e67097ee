#include "backends/conformance/suite.hpp"

#include <fmt/core.h>

#include "backends/factory/network_rails.hpp"
#include "backends/posix/child_process.hpp"
#include "core/wire.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::backends::conformance {
namespace {

using core::Access;
using core::Posted;
using core::Rank;

void expect_taken(Posted posted, int line = __builtin_LINE()) {
  expect(core::is_taken(posted), "the rail to take a frame, and it failed", line);
}

std::uint64_t address_of(const Data& data) { return reinterpret_cast<std::uintptr_t>(data.data()); }

/// Posts a frame, and spoils its bytes as soon as the rail says that it needs them no more.
void deliver(Rig& rig, Data header, Data payload, auto attempt) {
  const auto id = static_cast<core::TransferId>(rig.heard(0).sent.size() + 7);
  const Posted posted = rig.post(0, [&] {
    return attempt(core::Outbound{1, view(header), view(payload), id});
  });
  expect_taken(posted);
  std::ranges::fill(header, std::byte{0});
  if (posted == Posted::started) rig.until([&] { return std::ranges::count(rig.heard(0).sent, id) == 1; });
  std::ranges::fill(payload, std::byte{0});
}

void send(Rig& rig, const Data& header, const Data& payload) {
  deliver(rig, header, payload, [&](const core::Outbound& frame) { return rig.rail(0).try_send(frame); });
}

void send_ack(Rig& rig, Rank from, Rank to, const Data& header) {
  EXPECT(rig.post(from, [&] { return rig.rail(from).try_ack(to, view(header)); }) == Posted::done);
}

void frames_arrive_whole(Rig& rig, Abilities /*abilities*/) {
  RailEvents& heard = rig.heard(1);
  std::size_t count = 0;
  for (const std::size_t header_size : {std::size_t{1}, std::size_t{44}, core::max_data_header}) {
    for (const std::uint32_t wanted : {0U, 1U, 63U, 200U, 4097U, 70'000U, UINT32_MAX}) {
      const std::size_t size = std::min(wanted, rig.needs.buffer_payload);
      try {
        send(rig, pattern(header_size, count), pattern(size, ~count));
        rig.until([&] { return heard.frames.size() > count; });
        expect(heard.frames.size() == count + 1 && heard.frames[count].peer == 0,
               "one copy, from its sender");
        expect(heard.frames[count].header == pattern(header_size, count) &&
                   heard.frames[count].payload == pattern(size, ~count),
               "the bytes that were sent");
      } catch (const std::runtime_error& error) {
        throw std::runtime_error(fmt::format("with {} bytes of data: {}", size, error.what()));
      }
      ++count;
    }
  }
  rig.settle();
  EXPECT(heard.frames.size() == count);
  EXPECT(rig.heard(2).frames.empty() && rig.heard(0).failures.empty());
}

void a_payload_that_is_not_stored_keeps_its_size(Rig& rig, Abilities /*abilities*/) {
  const Data header = pattern(44, 0);
  const std::uint32_t size = std::min(5000U, rig.needs.buffer_payload);
  expect_taken(rig.post(0, [&] { return rig.rail(0).try_send({1, view(header), {nullptr, size}}); }));
  rig.until([&] { return !rig.heard(1).frames.empty(); });
  EXPECT(rig.heard(1).frames[0].payload.empty() && rig.heard(1).frames[0].payload_size == size);
}

void a_ring_goes_round(Rig& rig, Abilities /*abilities*/) {
  RailEvents& heard = rig.heard(1);
  const core::Key key = rig.rail(1).make_ring(0);
  EXPECT(key != 0);
  const auto size_of = [&](std::size_t i) {
    return i % 3 == 0 ? rig.needs.slot_payload : i * 13 % rig.needs.slot_payload;
  };
  constexpr std::size_t frames = 100;
  for (std::size_t i = 0; i < frames; ++i) {
    rig.until([&] { return i - heard.frames.size() < rig.needs.ring_slots; });
    deliver(rig, pattern(core::max_data_header - i, i), pattern(size_of(i), ~i),
            [&](const core::Outbound& frame) {
              return rig.rail(0).try_write(frame, key, static_cast<std::uint32_t>(i % rig.needs.ring_slots));
            });
  }
  rig.until([&] { return heard.frames.size() == frames; });
  rig.settle();
  EXPECT(heard.frames.size() == frames);
  for (std::size_t i = 0; i < frames; ++i)
    EXPECT(heard.frames[i].header == pattern(core::max_data_header - i, i) &&
           heard.frames[i].payload == pattern(size_of(i), ~i));
}

/// A lossy rail may drop what its receiver has no room for, so it is given little at a time.
std::size_t frames_at_once(const Rig& rig, Abilities abilities) {
  return abilities.lossy ? 2 : rig.needs.receive_buffers;
}

/// Large and small frames, on as many lanes as there are, with every credit in use.
void each_lane_keeps_its_order(Rig& rig, Abilities abilities) {
  RailEvents& heard = rig.heard(1);
  const auto lane_of = [&](std::size_t i) { return static_cast<core::Lane>(i % (abilities.lanes + 1U)); };
  const std::array<Data, 2> payloads{pattern(rig.needs.buffer_payload, 1),
                                     pattern(std::min(16U, rig.needs.buffer_payload), 2)};
  constexpr std::size_t frames = 60;
  for (std::size_t i = 0; i < frames; ++i) {
    rig.until([&] { return i - heard.frames.size() < frames_at_once(rig, abilities); });
    const Data header{static_cast<std::byte>(i)};
    expect_taken(rig.post(0, [&] {
      return rig.rail(0).try_send({1, view(header), view(payloads[i % 2]), 0, lane_of(i)});
    }));
  }
  rig.until([&] { return heard.frames.size() == frames; });
  std::vector<std::size_t> last(abilities.lanes + 1U);
  for (const RailEvents::Frame& frame : heard.frames) {
    const auto i = std::to_integer<std::size_t>(frame.header[0]);
    EXPECT(frame.payload == payloads[i % 2]);
    EXPECT(std::exchange(last[lane_of(i)], i) <= i);
  }
}

/// The core takes a frame for lost if a later probe comes first.
void a_probe_follows_the_data(Rig& rig, Abilities abilities) {
  const RailEvents& heard = rig.heard(1);
  const core::Key ring = rig.rail(1).make_ring(0);
  const Data header = pattern(44, 0);
  const Data payload = pattern(rig.needs.buffer_payload, 1);
  const Data probe = pattern(56, 2);
  for (std::uint32_t round = 0; round < 8; ++round) {
    std::size_t expected = heard.frames.size();
    const auto post = [&](const std::function<Posted()>& attempt) {
      expect_taken(rig.post(0, attempt));
      ++expected;
    };
    for (std::size_t i = 0; i < frames_at_once(rig, abilities); ++i)
      post([&] { return rig.rail(0).try_send({1, view(header), view(payload), 0, abilities.lanes}); });
    post([&] {
      return rig.rail(0).try_write({1, view(header), {}, 0, abilities.lanes}, ring,
                                   round % rig.needs.ring_slots);
    });
    post([&] { return rig.rail(0).try_probe(1, view(probe)); });
    rig.until([&] { return heard.frames.size() == expected; });
    EXPECT(heard.frames.back().header == probe);
  }
}

void acks_need_no_credit(Rig& rig, Abilities abilities) {
  constexpr std::size_t acks = 1000;
  constexpr std::size_t most_unread_if_lossy = 32;
  for (std::size_t i = 0; i < acks; ++i) {
    rig.until([&] { return !abilities.lossy || i - rig.heard(1).frames.size() < most_unread_if_lossy; });
    send_ack(rig, 0, 1, pattern(core::max_header - i % 500, i));
  }
  rig.until([&] { return rig.heard(1).frames.size() == acks; });
  for (std::size_t i = 0; i < acks; ++i)
    EXPECT(rig.heard(1).frames[i].header == pattern(core::max_header - i % 500, i));
  EXPECT(rig.heard(0).sent.empty());
}

void both_ends_may_start_at_once(Rig& rig, Abilities /*abilities*/) {
  const Data header = pattern(44, 0);
  const auto send_from = [&](Rank rank) { return rig.rail(rank).try_send({1 - rank, view(header)}); };
  const std::array first_tries{send_from(0), send_from(1)};
  for (const Rank rank : {0, 1}) {
    if (first_tries[static_cast<std::size_t>(rank)] == Posted::full)
      expect_taken(rig.post(rank, [&] { return send_from(rank); }));
  }
  rig.until([&] { return !rig.heard(0).frames.empty() && !rig.heard(1).frames.empty(); });
  rig.settle();
  EXPECT(rig.heard(0).frames.size() == 1 && rig.heard(0).failures.empty() && rig.heard(1).failures.empty());
}

void a_put_lands_before_its_frame(Rig& rig, Abilities abilities) {
  EXPECT(rig.rail(0).connect(1)->can_put == abilities.put);
  if (!abilities.put) return;
  const Data payload = pattern(50'000, 1);
  Data target(60'000);
  Data expected = target;
  std::ranges::copy(payload, expected.begin() + 1234);
  rig.heard(1).on_news = [&] { EXPECT(target == expected); };
  const core::Key key = rig.rail(1).expose(0, view(target), Access::write);
  const auto put = [&](const core::Outbound& frame) {
    return rig.rail(0).try_put(frame, {key, address_of(target) + 1234});
  };
  deliver(rig, pattern(56, 0), payload, put);
  rig.until([&] { return !rig.heard(1).frames.empty(); });
  EXPECT(rig.heard(1).frames[0].header == pattern(56, 0) && rig.heard(1).frames[0].payload_size == 0);

  rig.rail(1).revoke(key);
  const Data late = pattern(100, 2);
  rig.post(0, [&] { return put({1, view(late).slice(0, 56), view(late)}); });
  rig.settle();
  EXPECT(target == expected);
}

void a_late_put_misses_the_next_exposure(Rig& rig) {
  Data target(50'000);
  const auto put = [&](core::Key key, std::uint64_t seed) {
    deliver(rig, pattern(56, 0), pattern(target.size(), seed), [&](const core::Outbound& frame) {
      return rig.rail(0).try_put(frame, {key, address_of(target)});
    });
    rig.until([&] { return rig.heard(1).frames.size() == seed; });
    EXPECT(target == pattern(target.size(), seed));
  };
  const core::Key revoked = rig.rail(1).expose(0, view(target), Access::write);
  put(revoked, 1);
  rig.rail(1).revoke(revoked);
  const core::Key next = rig.rail(1).expose(0, view(target), Access::write);
  EXPECT(next != revoked);
  put(next, 2);

  const Data late = pattern(100, 3);
  rig.post(0, [&] {
    return rig.rail(0).try_put({1, view(late).slice(0, 56), view(late)}, {revoked, address_of(target)});
  });
  rig.settle();
  EXPECT(target == pattern(target.size(), 2));
}

void a_late_get_misses_the_next_exposure(Rig& rig) {
  const Data source = pattern(50'000, 1);
  const core::Key revoked = rig.rail(0).expose(2, view(source), Access::read);
  rig.rail(0).revoke(revoked);
  EXPECT(rig.rail(0).expose(2, view(source), Access::read) != revoked);
  Data target(source.size());
  rig.post(2, [&] {
    return rig.rail(2).try_get(0, {revoked, address_of(source)}, {target.data(), target.size()}, 9);
  });
  rig.settle();
  EXPECT(target == Data(source.size()) && rig.heard(2).got.empty());
}

void a_revoked_key_stays_dead(Rig& rig, Abilities abilities) {
  if (abilities.put) a_late_put_misses_the_next_exposure(rig);
  if (abilities.get) a_late_get_misses_the_next_exposure(rig);
}

void a_get_reads_only_what_is_exposed(Rig& rig, Abilities abilities) {
  EXPECT(rig.rail(1).connect(0)->can_get == abilities.get);
  if (!abilities.get) return;
  const Data source = pattern(60'000, 1);
  const core::Key key = rig.rail(0).expose(1, view(source), Access::read);
  Data target(50'000);
  const auto get = [&](std::uint64_t offset) {
    return rig.post(1, [&] {
      return rig.rail(1).try_get(0, {key, address_of(source) + offset}, {target.data(), target.size()}, 9);
    });
  };
  const Posted posted = get(1234);
  expect_taken(posted);
  if (posted == Posted::started)
    rig.until([&] { return rig.heard(1).got == std::vector<core::TransferId>{9}; });
  const Data expected(source.begin() + 1234, source.begin() + 51'234);
  EXPECT(target == expected);

  rig.rail(0).revoke(key);
  rig.heard(1).got.clear();
  EXPECT(get(0) != Posted::done);
  rig.settle();
  EXPECT(target == expected && rig.heard(1).got.empty());
}

void an_epoch_starts_afresh(Rig& rig, Abilities abilities) {
  RailEvents& heard = rig.heard(1);
  const auto write_first_slot = [&](std::uint64_t seed) {
    const core::Key key = rig.rail(1).make_ring(0);
    deliver(rig, pattern(44, seed), {},
            [&](const core::Outbound& frame) { return rig.rail(0).try_write(frame, key, 0); });
  };
  write_first_slot(1);
  rig.until([&] { return heard.frames.size() == 1; });

  // These are with the sender, on their way or waiting at the receiver when both ends give up.
  rig.set_away(1, true);
  const Data header = pattern(44, 2);
  Data payload = pattern(rig.needs.buffer_payload, 2);
  for (std::uint32_t i = 0; i < frames_at_once(rig, abilities); ++i)
    rig.rail(0).try_send({1, view(header), view(payload), i});
  rig.rail(0).reopen(1, 1);
  rig.rail(1).reopen(0, 1);
  payload = {};
  rig.heard(0).sent.clear();
  rig.set_away(1, false);
  send_ack(rig, 0, 1, pattern(40, 3));
  rig.until([&] { return heard.frames.size() == 2; });
  rig.settle();
  EXPECT(heard.frames.size() == 2 && heard.frames[1].header == pattern(40, 3));
  EXPECT(rig.heard(0).sent.empty());

  send(rig, pattern(44, 4), pattern(rig.needs.buffer_payload, 4));
  rig.until([&] { return heard.frames.size() == 3; });
  write_first_slot(5);
  rig.until([&] { return heard.frames.size() == 4; });
  EXPECT(heard.frames.size() == 4 && heard.frames[2].payload == pattern(rig.needs.buffer_payload, 4) &&
         heard.frames[3].header == pattern(44, 5));
}

void acks_pass_between_epochs(Rig& rig, Abilities /*abilities*/) {
  send_ack(rig, 0, 1, pattern(40, 0));
  rig.rail(0).reopen(1, 1);
  send_ack(rig, 0, 1, pattern(40, 1));
  send_ack(rig, 1, 0, pattern(40, 2));
  rig.until([&] { return rig.heard(1).frames.size() == 2 && rig.heard(0).frames.size() == 1; });
  EXPECT(rig.heard(0).failures.empty() && rig.heard(1).failures.empty());
}

void a_death_is_reported(Rig& rig, Abilities /*abilities*/) {
  send(rig, pattern(44, 0), {});
  rig.until([&] { return !rig.heard(1).frames.empty(); });
  rig.kill(1);
  rig.until([&] { return !rig.heard(0).gone.empty(); });
  rig.settle();
  const Data header = pattern(40, 1);
  EXPECT(rig.rail(0).try_ack(1, view(header)) == Posted::failed && !rig.rail(0).peer_is_busy(1));
  send_ack(rig, 0, 2, header);
  rig.until([&] { return rig.heard(2).frames.size() == 1; });
  EXPECT(std::ranges::count(rig.heard(0).failures, 2) == 0 && rig.heard(0).gone == std::vector<Rank>{1});
}

void a_peer_that_does_not_poll_is_busy(Rig& rig, Abilities /*abilities*/) {
  const auto is_busy_after_asking = [&] {
    rig.rail(0).peer_is_busy(1);
    send_ack(rig, 0, 1, pattern(40, 0));
    rig.settle();
    return rig.rail(0).peer_is_busy(1);
  };
  EXPECT(!is_busy_after_asking());
  rig.set_away(1, true);
  EXPECT(is_busy_after_asking());
}

// Across a network

void a_race_makes_one_connection(RealRig& rig) {
  both_ends_may_start_at_once(rig, {});
  EXPECT(rig.real_rail(0).counters().connections == 1 && rig.real_rail(1).counters().connections == 1);
  EXPECT(rig.real_rail(2).counters().connections == 0);
}

void a_peer_that_vanishes_is_noticed(RealRig& rig) {
  const Data header = pattern(40, 0);
  send_ack(rig, 0, 1, header);
  rig.until([&] { return rig.heard(1).frames.size() == 1; });
  rig.unplug(1);
  for (int probe = 0; probe < 2; ++probe) {
    rig.heard(0).failures.clear();
    rig.until([&] {
      return rig.rail(0).try_ack(1, view(header)) == Posted::failed || !rig.heard(0).failures.empty();
    });
    rig.settle();
  }
}

/// Another job's rank, which has the same number as one of ours and has been given a stale address.
void a_stranger_is_refused(RealRig& rig, const Subject& subject) {
  const JobBoard other({Rig::ranks, rig.board().key() + 1});
  other.seat(1).addresses = rig.board().seat(1).addresses;
  const auto stranger = open_network_rail(subject.kind, other, subject.config_for(0));
  stranger->connect(1);
  const Data header = pattern(44, 0);
  stranger->try_send({1, view(header)});
  RailEvents heard;
  rig.until([&] {
    stranger->poll(heard);
    return rig.real_rail(1).counters().refused > 0;
  });
  send(rig, pattern(44, 1), {});
  rig.until([&] { return !rig.heard(1).frames.empty(); });
  EXPECT(rig.heard(1).frames.size() == 1 && rig.heard(1).frames[0].header == pattern(44, 1));
  EXPECT(rig.heard(1).failures.empty());
}

// Of a user's Transport

void a_full_transport_loses_nothing(RealRig& rig) {
  // More than any socket's buffers take.
  constexpr std::size_t most_acks = (std::size_t{32} << 20U) / core::max_header;
  const RailEvents& heard = rig.heard(1);
  send_ack(rig, 0, 1, pattern(core::max_header, 0));
  rig.until([&] { return !heard.frames.empty(); });

  std::size_t taken = 1;
  for (; taken < most_acks; ++taken) {
    const Posted posted = rig.rail(0).try_ack(1, view(pattern(core::max_header, taken)));
    if (posted == Posted::full) break;
    expect_taken(posted);
  }
  send_ack(rig, 0, 1, pattern(core::max_header, taken));
  rig.until([&] { return heard.frames.size() > taken; });
  for (std::size_t i = 0; i <= taken; ++i)
    expect(heard.frames[i].header == pattern(core::max_header, i), "each packet once, and in order");
}

void a_packet_wakes_its_receiver(RealRig& rig) {
  send_ack(rig, 0, 1, pattern(40, 0));
  rig.until([&] { return !rig.heard(1).frames.empty(); });
  std::vector<pollfd> wake_on;
  if (rig.real_rail(1).prepare_to_rest(wake_on) != Rest::sleep) return;
  rig.set_away(1, true);
  send_ack(rig, 0, 1, pattern(40, 1));
  rig.until([&] { return poll(wake_on.data(), wake_on.size(), 0) > 0; });
  expect(wake_on.front().revents == POLLIN, "an open descriptor");
}

void connect_all(Rig& rig, Abilities abilities) {
  for (Rank rank = 0; rank < Rig::ranks; ++rank) {
    for (Rank peer = 0; peer < Rig::ranks; ++peer) {
      if (peer == rank) continue;
      const auto route = rig.rail(rank).connect(peer);
      EXPECT(route && route->lanes == abilities.lanes && route->is_lossy == abilities.lossy);
    }
  }
}

} // namespace

std::vector<Clause> contract(const std::function<std::unique_ptr<Rig>()>& make_rig, Abilities abilities) {
  const auto clause = [&](std::string name, void (*check)(Rig&, Abilities)) {
    return Clause{std::move(name), [=] {
                    const auto rig = make_rig();
                    connect_all(*rig, abilities);
                    check(*rig, abilities);
                  }};
  };
  std::vector clauses{
      clause("frames arrive whole", frames_arrive_whole),
      clause("a payload that is not stored keeps its size", a_payload_that_is_not_stored_keeps_its_size),
      clause("a ring goes round", a_ring_goes_round),
      clause("each lane keeps its order", each_lane_keeps_its_order),
      clause("a probe follows the data", a_probe_follows_the_data),
      clause("acks need no credit", acks_need_no_credit),
      clause("both ends may start at once", both_ends_may_start_at_once),
      clause(abilities.put ? "a put lands before its frame" : "it offers no put",
             a_put_lands_before_its_frame),
      clause(abilities.get ? "a get reads only what is exposed" : "it offers no get",
             a_get_reads_only_what_is_exposed),
      clause("an epoch starts afresh", an_epoch_starts_afresh),
      clause("acks pass between epochs", acks_pass_between_epochs),
      clause("a death is reported", a_death_is_reported),
      clause("a peer that does not poll is busy", a_peer_that_does_not_poll_is_busy)};
  if (abilities.put || abilities.get)
    clauses.push_back(
        clause("a revoked key stays dead when its memory is exposed again", a_revoked_key_stays_dead));
  return clauses;
}

std::vector<Clause> contract(const Subject& subject, Abilities abilities) {
  std::vector<Clause> clauses = contract([subject] { return std::make_unique<RealRig>(subject); }, abilities);
  if (subject.kind == RailKind::shm) return clauses;
  const auto add = [&](std::string name, const std::function<void(RealRig&)>& check) {
    clauses.push_back({std::move(name), [=] {
                         RealRig rig(subject);
                         connect_all(rig, abilities);
                         check(rig);
                       }});
  };
  add("a race makes one connection", a_race_makes_one_connection);
  if (!abilities.lossy) add("a peer that vanishes is noticed", a_peer_that_vanishes_is_noticed);
  add("a stranger is refused", [subject](RealRig& rig) { a_stranger_is_refused(rig, subject); });
  if (!subject.kind.is_own()) return clauses;
  add("a full transport loses nothing", a_full_transport_loses_nothing);
  add("a packet makes the descriptor readable, if there is one", a_packet_wakes_its_receiver);
  return clauses;
}

std::string problem_with(const std::function<void()>& check, std::chrono::seconds time_limit) {
  ChildProcess child([&]() -> std::string {
    try {
      check();
      return "";
    } catch (const Unavailable& error) {
      return error.what();
    }
  });
  // A check waits several times, and each wait has its own limit.
  const auto deadline = std::chrono::steady_clock::now() + 5 * time_limit;
  while (!child.ended()) {
    if (std::chrono::steady_clock::now() > deadline) return "it hung; no call of a rail may block";
    ChildProcess::wait_for_any(std::array{&child}, std::chrono::seconds(1));
  }
  if (!child.succeeded()) return child.output().empty() ? "it " + child.describe_end() : child.output();
  if (!child.output().empty()) throw Unavailable(child.output());
  return "";
}

} // namespace twinrail::backends::conformance
