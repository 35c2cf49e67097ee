#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace twinrail::core {

/// Rare situations of the protocol. Knowing which a run reached tells what it has tested.
enum class State : std::uint8_t {
  sequence_wrapped,
  gap_across_groups,
  acked_before_local_completion,
  acked_while_awaiting_resend,
  resend_lost,
  resends_backed_off,
  resend_on_another_rail,
  single_copy_resent_in_frame,
  duplicate_during_get,
  clear_to_send_awaits_credit,
  send_held_at_sender,
  epoch_adopted,
  no_rail_up,
  silence_excused,
  written_off_by_probe,
  late_frame_accepted,
  late_fragment_discarded,
  congestion_ended,
  ack_on_another_rail,
  received_on_down_link,
};

struct StateInfo {
  std::string_view name;
  std::string_view meaning;
};

inline constexpr auto state_table = std::to_array<StateInfo>({
    {"sequence_wrapped", "Frame numbers passed their largest value"},
    {"gap_across_groups", "An ack frame needed more than one mask"},
    {"acked_before_local_completion", "A frame was acked before its rail had reported it sent"},
    {"acked_while_awaiting_resend", "A frame was acked while it waited to be resent"},
    {"resend_lost", "A resent frame was lost again"},
    {"resends_backed_off", "A frame was lost so often that its resend had to wait"},
    {"resend_on_another_rail", "A frame was resent on another rail"},
    {"single_copy_resent_in_frame", "A fragment that had gone by get or put was resent with its bytes"},
    {"duplicate_during_get", "A fragment came again while its bytes were being fetched"},
    {"clear_to_send_awaits_credit", "A clear-to-send could not leave at once"},
    {"send_held_at_sender",
     "A small message was kept by its sender, whose share of unexpected_limit was used up"},
    {"epoch_adopted", "A rank followed its peer into a rail's new epoch"},
    {"no_rail_up", "Every rail to a peer was down"},
    {"silence_excused", "A peer's silence did not count, since it was alive and not polling"},
    {"written_off_by_probe", "Only a probe showed that a frame was missing"},
    {"late_frame_accepted", "A frame that had been written off arrived before its resend, and was used"},
    {"late_fragment_discarded", "Such a fragment was discarded, because its sender may have recut it"},
    {"congestion_ended", "A congestion window grew until it was unlimited again"},
    {"ack_on_another_rail", "An ack frame about one rail arrived on another"},
    {"received_on_down_link", "Data arrived on a rail that this end had given up for sending"},
});

static_assert(state_table.size() == static_cast<std::size_t>(State::received_on_down_link) + 1);

/// A bit for each State.
using States = std::uint32_t;

} // namespace twinrail::core
