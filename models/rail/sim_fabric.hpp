#pragma once

#include <string>

#include "core/containers/intrusive_list.hpp"
#include "core/containers/slab.hpp"
#include "core/rail.hpp"
#include "models/simgrid/platform.hpp"

namespace twinrail::models {

class SimRail;
class SimConnection;

/// A rank's processor, as its rails see it.
class SimHost {
public:
  virtual ~SimHost() = default;

  /// A rail has news to be polled.
  virtual void wake() = 0;
  /// Until then a fault keeps the adapter from serving gets.
  virtual Time outage_ends(std::size_t /*rail*/) { return {}; }
  /// The frame that is about to be handed over was held up in the network. It is for reports only.
  virtual void on_held_up(std::size_t /*rail*/, core::Rank /*peer*/, const Delivery& /*delivery*/) {}

  /// Runs ahead of the simulation by the host costs that the present turn has run up.
  Time clock{};
  /// Of the work that overlaps transfers.
  Time busy_until{};
};

/// A frame's header. Most are small, and then lie in the frame itself.
class HeaderCopy {
public:
  core::Bytes bytes() const { return {size_ <= small_.size() ? small_.data() : large_.data(), size_}; }
  std::uint32_t size() const { return size_; }
  void assign(core::Bytes header) {
    size_ = static_cast<std::uint32_t>(header.size);
    size_ <= small_.size() ? copy_bytes(header, small_.data()) : void(large_.assign(header));
  }

private:
  core::PayloadCopy large_;
  std::array<std::byte, 60> small_{};
  std::uint32_t size_ = 0;
};

/// Something on its way through a simulated rail, or waiting to be polled.
struct SimFrame : NetworkFrame {
  enum class Kind : std::uint8_t {
    frame,
    put,
    control,
    ack,
    probe,
    death,
    get_request,
    get_reply,
    sent,
    room
  };

  struct State {
    Kind kind{};
    core::Path path{};
    core::Epoch epoch = 0;
    bool cancelled = false;
    bool is_borrowed = false; ///< Its sender waits to be told that it has left.
    core::TransferId id = 0;
    core::Lane lane = 0;
    /// Of a numbered frame: its place among those of its connection. Of a probe or a death: how many it must
    /// follow.
    core::Sequence serial = 0;
    std::uint8_t attempts = 0;        ///< Of a get: how often a dead link has taken its request or its reply.
    std::optional<Delivery> delivery; ///< Once its packets are out of the network.
    std::uint64_t round = 0;          ///< Of the turns that lanes take in leaving.
    SimConnection* connection = nullptr;
    Time departs_at{};
    core::Bytes payload;        ///< Borrowed until it has been transmitted, then in `copy`.
    core::RemoteAddress remote; ///< Where a put writes, or a get reads.
    std::byte* get_into = nullptr;
  };

  /// What its costs depend on.
  struct Load {
    Kind kind{};
    std::uint64_t bytes = 0;
    core::Path path{};
  };

  std::uint32_t index = 0;
  State state;
  core::ListHook<SimFrame> hook;
  HeaderCopy header;
  core::PayloadCopy copy;

  void depart();
  void arrive();
  void ask_again();
  void reach_rank();
  void prefetch(int step) const;
  Load load() const { return {state.kind, state.payload.size, state.path}; }
  bool holds_credit() const { return state.kind <= Kind::put; }
  bool has_serial() const { return state.kind <= Kind::control; }
  bool is_get() const { return state.kind == Kind::get_request || state.kind == Kind::get_reply; }
  bool is_trimmed() const { return state.delivery && state.delivery->fate == Delivery::Fate::trimmed; }
  bool follows_data() const { return state.kind == Kind::probe || state.kind == Kind::death; }
  /// Whether it passes between ends that are in different epochs.
  bool ignores_epochs() const { return state.kind >= Kind::control && state.kind <= Kind::death; }
  // SimGrid never starts a transfer of no bytes.
  std::uint64_t wire_size() const { return std::max<std::uint64_t>(1, header.size() + state.payload.size); }
};

/// One simulated rail: what the ranks' attachments to it share.
struct SimFabric {
  EventQueue& events;
  Platform& platform;
  std::size_t index = 0;
  RailModel model;
  core::RailNeeds needs;
  std::span<const Node> node_of_rank;
  std::uint64_t seed = 0;
  std::span<const std::uint32_t>
      position_in_node; ///< By rank. Only a node's layout or several adapters need it.
  // The protocol's settings, which decide what a frame costs its host.
  bool is_reliable = false;
  bool has_checksums = false;

  Routes* routes = platform.routes(index); ///< Null if the rail stays within each node.
  bool has_packets = routes != nullptr && routes->network().delivers();
  bool has_platform = std::holds_alternative<PlatformFile>(model.topology); ///< Its latencies may change.
  bool has_host_costs = !model.frames_are_free();
  bool has_sized_costs = !model.costs.empty();
  std::vector<SimRail*> rails; ///< By rank.
  core::Slab<SimFrame> frames;
  /// Frames that hold a credit and have not been polled yet.
  std::uint64_t frames_under_way = 0;
  std::uint64_t packets_lost = 0;
  /// The first time that a sender overran its credits, which real hardware would punish.
  std::string overrun;

  /// Nothing for a frame that has none.
  std::optional<FrameTimes> sized_costs_of(const SimFrame::Load& load) const {
    using enum SimFrame::Kind;
    if (!has_sized_costs || load.kind == ack || load.kind == probe || load.kind == death) return std::nullopt;
    const Carriage carriage = load.kind != frame && load.kind != control ? Carriage::direct
                              : load.path == core::Path::ring            ? Carriage::ring
                                                                         : Carriage::queue;
    return model.costs.at(carriage, load.bytes, has_checksums);
  }

  SimFrame& new_frame(const SimFrame::State& state) {
    SimFrame& sim_frame = frames.acquire();
    sim_frame.state = state;
    if (sim_frame.holds_credit()) ++frames_under_way;
    return sim_frame;
  }

  void release(SimFrame& sim_frame) {
    if (sim_frame.holds_credit()) --frames_under_way;
    frames.release(sim_frame);
  }
};

} // namespace twinrail::models
