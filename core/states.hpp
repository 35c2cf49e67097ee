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
};

inline constexpr auto state_names = std::to_array<std::string_view>(
    {"sequence_wrapped", "gap_across_groups", "acked_before_local_completion", "acked_while_awaiting_resend",
     "resend_lost", "resends_backed_off", "resend_on_another_rail", "single_copy_resent_in_frame",
     "duplicate_during_get", "clear_to_send_awaits_credit", "send_held_at_sender", "epoch_adopted",
     "no_rail_up", "silence_excused"});

static_assert(state_names.size() == static_cast<std::size_t>(State::silence_excused) + 1);

/// A bit for each State.
using States = std::uint32_t;

} // namespace twinrail::core
