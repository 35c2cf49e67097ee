#pragma once

#include "core/channel/channel.hpp"
#include "core/messages/requests.hpp"

namespace twinrail::core {

struct FragmentChoice {
  LinkView link; ///< Empty if no link carries traffic.
  std::uint32_t size = 0;
};

/// Chooses the link and the size for the next fragment of a message, of which `bytes` in a row are left.
FragmentChoice choose_fragment(const Environment& env, Channel& channel,
                               const SendRequest::Rendezvous& message, std::uint64_t bytes);

} // namespace twinrail::core
