#pragma once

#include "core/resources/agenda.hpp"

namespace twinrail::core {

/// The links of one rail that hold credits back, in the order in which they may return the next.
struct CreditTurns {
  struct Turn {
    ListHook<Turn> hook;
    Agenda::Entry* channel = nullptr;
  };

  IntrusiveList<Turn> waiting;
  Time next_at{};
};

} // namespace twinrail::core
