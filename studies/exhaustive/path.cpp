#include "studies/exhaustive/path.hpp"

#include <fmt/core.h>

#include "core/wire.hpp"

namespace twinrail::studies::exhaustive {
namespace {

std::string name_of(const Packet& packet) {
  if (!packet.is_frame()) return packet.way == Packet::Way::get_request ? "a get" : "the bytes of a get";
  const core::Prefix prefix = core::prefix_of(packet.header_bytes());
  if (prefix.type == core::FrameType::ack) {
    if (prefix.has(core::flag::ask))
      return prefix.has(core::flag::probe) ? "a probe" : "a request for an ack";
    return prefix.has(core::flag::credit) ? "a grant" : "an ack";
  }
  constexpr std::array<std::string_view, 5> types{"", "eager", "rendezvous", "clear-to-send", "fragment"};
  return fmt::format("frame {} ({})", prefix.number, types[static_cast<std::size_t>(prefix.type)]);
}

std::string sentence_for(const World& world, const State& state, Move move) {
  const std::string frame = move.has_packet()
                                ? fmt::format("{} from rank {}", name_of(world.packet_of(state, move)),
                                              world.packet_of(state, move).from)
                                : "";
  switch (move.kind) {
  case Move::Kind::deliver: return "gets " + frame;
  case Move::Kind::resume: return "runs its program";
  case Move::Kind::timer: return world.rank_of(state, move).timer.is_timeout ? "times out" : "ends a delay";
  case Move::Kind::sent: return fmt::format("finishes sending a frame to rank {}", move.item);
  case Move::Kind::lose: return fmt::format("never gets {}, which is LOST", frame);
  case Move::Kind::drop: return fmt::format("DROPS {}", frame);
  case Move::Kind::duplicate: return fmt::format("gets {}, which is DUPLICATED", frame);
  case Move::Kind::delay: return fmt::format("does not yet get {}, which is DELAYED", frame);
  case Move::Kind::corrupt_data: return fmt::format("gets {} with CORRUPT data", frame);
  case Move::Kind::corrupt_header: return fmt::format("gets {} with a CORRUPT header", frame);
  case Move::Kind::rail_error: break;
  }
  return fmt::format("has a RAIL ERROR towards rank {}", move.item);
}

} // namespace

reports::Result PathRunner::run(const Path& path, runtime::TraceStream* trace) const {
  const scenarios::Scenario& scenario = programs_.scenario;
  std::deque<SteppedRank> ranks;
  for (core::Rank rank = 0; rank < scenario.ranks; ++rank) ranks.emplace_back(programs_, rank, trace);
  State state = world_.start();
  for (const Move move : path.moves) {
    if (const auto action = world_.action_of(state, move))
      ranks[move.rank].take(automata_.input_for(*action));
    world_.apply(state, move);
  }

  runtime::RunRecord record;
  for (SteppedRank& rank : ranks) record.ranks.push_back(rank.result());
  if (const auto overrun = world_.overrun(state)) record.violations.push_back(*overrun);
  if (!world_.is_complete(state)) record.cut_short_at.emplace();
  if (path.is_stuck)
    record.stall = "No order of deliveries and timers completes it, even with no further fault.";
  return judge(scenario, record);
}

std::vector<std::string> PathRunner::describe(const Path& path) const {
  const auto& rails = programs_.scenario.rails;
  std::vector<std::string> steps;
  State state = world_.start();
  for (const Move move : path.moves) {
    const bool names_rail =
        rails.size() > 1 && move.kind != Move::Kind::resume && move.kind != Move::Kind::timer;
    steps.push_back(fmt::format("{}rank {} {}",
                                names_rail ? fmt::format("on {}, ", rails[move.rail].name) : "", move.rank,
                                sentence_for(world_, state, move)));
    if (steps.size() < path.moves.size()) world_.apply(state, move);
  }
  return steps;
}

} // namespace twinrail::studies::exhaustive
