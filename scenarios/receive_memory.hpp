#pragma once

#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

/// The room for payloads that a rank sets aside on a real rail of this kind, when it hears from so many peers
/// and has made so many rings.
reports::ReceiveMemory receive_memory(const Scenario& scenario, const RailSpec& rail, std::uint64_t peers,
                                      std::uint64_t rings);

} // namespace twinrail::scenarios
