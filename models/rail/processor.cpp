#include "models/rail/processor.hpp"

#include "core/wire.hpp"

namespace twinrail::models {
namespace {

Time time_at_rate(std::uint64_t bytes, std::optional<double> bandwidth) {
  return bandwidth ? core::transfer_time(bytes, *bandwidth) : Time();
}

/// Such bytes are not in the frame, but its header has their checksum.
std::uint64_t bytes_offered_for_get(core::Bytes header) {
  core::Frame frame;
  if (!decode({.header = header}, frame) || frame.prefix.type != core::FrameType::fragment) return 0;
  const auto fragment = frame.body<core::FragmentBody>();
  return fragment.movement == core::Movement::get ? fragment.length : 0;
}

} // namespace

Time Processor::overhead_for(const Load& load, Time usual, std::optional<Time> of_ring) const {
  if (load.kind == SimFrame::Kind::ack || load.kind == SimFrame::Kind::probe)
    return fabric_.model.ack_overhead.value_or(usual);
  return load.path == core::Path::ring ? of_ring.value_or(usual) : usual;
}

Time Processor::spend_on_sending(const Load& load, core::Bytes header) {
  const HostCosts& host_costs = fabric_.model;
  host_.clock += overhead_for(load, host_costs.send_overhead, host_costs.ring_send_overhead);
  spend_at_either_end(load);
  if (host_costs.checksum_bandwidth) checksum(bytes_offered_for_get(header));

  Time departure = std::max(host_.clock, next_departure_);
  if (const auto sized = fabric_.sized_costs_of(load)) {
    host_.clock = std::max(host_.clock, host_.busy_until);
    host_.busy_until = host_.clock + sized->processor;
    departure = std::max({departure, host_.clock, sized_gap_ends_});
    sized_gap_ends_ = departure + sized->gap;
  }
  if (host_costs.gap > Time()) next_departure_ = departure + host_costs.gap;
  return departure;
}

void Processor::spend_on_receiving(const Load& load) {
  if (const auto sized = fabric_.sized_costs_of(load))
    host_.clock = host_.busy_until = std::max(host_.clock, host_.busy_until + sized->processor);
  host_.clock += overhead_for(load, fabric_.model.receive_overhead, fabric_.model.ring_receive_overhead);
  spend_at_either_end(load);
}

void Processor::spend_at_either_end(const Load& load) {
  using enum SimFrame::Kind;
  if (load.kind == frame) host_.clock += time_at_rate(load.bytes, fabric_.model.copy_bandwidth);
  if (load.kind == frame || load.kind == put) checksum(load.bytes);
  const bool is_acked =
      fabric_.is_reliable && (load.kind == frame || load.kind == put || load.kind == control);
  if (is_acked) host_.clock += fabric_.model.reliability_overhead.value_or(Time());
}

void Processor::serve_get(const Load& load) {
  if (const auto sized = fabric_.sized_costs_of(load))
    host_.busy_until = std::max(host_.busy_until, fabric_.events.now()) + sized->processor;
}

void Processor::checksum(std::uint64_t bytes) {
  if (fabric_.has_checksums) host_.clock += time_at_rate(bytes, fabric_.model.checksum_bandwidth);
}

// Buffers are told apart by size alone, since their addresses differ from run to run.
void Processor::register_memory(std::uint64_t bytes) {
  const HostCosts& host_costs = fabric_.model;
  if (bytes <= largest_registered_ && !host_costs.registers_every_time) return;
  largest_registered_ = bytes;
  host_.clock += host_costs.registration_overhead.value_or(Time()) +
                 time_at_rate(bytes, host_costs.registration_bandwidth);
}

Time Processor::longest_frame() const {
  const HostCosts& host_costs = fabric_.model;
  const std::uint64_t bytes = fabric_.needs.buffer_payload;
  Time sized{};
  for (const Carriage carriage : {Carriage::queue, Carriage::ring, Carriage::direct})
    sized = std::max(sized, host_costs.costs.at(carriage, bytes, fabric_.has_checksums).total());
  const Time at_each_end =
      host_costs.ack_overhead.value_or(Time()) + host_costs.reliability_overhead.value_or(Time()) +
      time_at_rate(bytes, host_costs.copy_bandwidth) + time_at_rate(bytes, host_costs.checksum_bandwidth) +
      host_costs.ring_poll.value_or(Time()) * fabric_.needs.rings;
  return std::max(host_costs.send_overhead, host_costs.ring_send_overhead.value_or(Time())) +
         std::max(host_costs.receive_overhead, host_costs.ring_receive_overhead.value_or(Time())) +
         host_costs.gap + 2 * at_each_end + sized;
}

} // namespace twinrail::models
