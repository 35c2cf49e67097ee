#pragma once

#include <functional>
#include <memory>
#include <span>

#include "twinrail/types.hpp"
#include "twinrail/value.hpp"

namespace twinrail {

/// What a rail of your own has to do: carry packets whole, and from one sender in order and without loss.
/// twinrail adds the job's key, credits, acks and failover. One rank owns it, and no call may block.
class Transport {
public:
  enum class Sent : std::uint8_t {
    taken,  ///< And the packet's memory is no longer needed.
    full,   ///< Not taken. It will be offered again.
    failed, ///< The peer cannot be reached.
  };

  struct Setup {
    Rank rank = 0;
    Rank ranks = 0;
    std::size_t largest_packet = 0; ///< It follows `fragment_size` and `eager_limit`.
    Arguments arguments;
  };

  virtual ~Transport() = default;

  /// Any bytes, up to 248, by which peers reach this rank. They are given it in `send`.
  virtual std::string address() = 0;
  virtual Sent send(Rank peer, std::string_view address, std::span<const std::byte> packet) = 0;
  /// The next packet from anyone, valid until the next call. Empty if there is none.
  virtual std::span<const std::byte> receive() = 0;
  /// Readable when a packet has come. Without one, an idle rank dozes and looks again.
  virtual int descriptor() { return -1; }
};

/// Called in each rank's process. It throws Unavailable if the rail cannot be had there.
using TransportFactory = std::function<std::unique_ptr<Transport>(const Transport::Setup&)>;

} // namespace twinrail
