#pragma once

#include "reports/listing/message_events.hpp"

namespace twinrail::reports::listing {

/// By core::FrameType.
inline constexpr std::array<std::string_view, 6> frame_names{
    "", "eager", "rendezvous", "clear_to_send", "fragment", "report"};

/// What reading a trace takes from its scenario.
struct Setting {
  std::vector<std::string> rail_names;
  core::Parameters parameters;
  std::uint32_t protocol_revision = core::protocol_revision;
};

// Each is one line, without its end.
std::string to_text(const NamedEvent& told, const Setting& setting);
std::string to_json(const NamedEvent& told, const Setting& setting);

/// The keys of `to_json` whose values differ.
std::vector<std::string> differing_keys(const trace::Event& one, const trace::Event& other,
                                        const Setting& setting);

/// The kinds of event, the types of frame, and "ack" and "credit" for the reports that are sent for those.
std::vector<std::string> kind_names();
bool is_of_kind(const trace::Event& event, std::string_view kind_name);

} // namespace twinrail::reports::listing
