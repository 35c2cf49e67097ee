#pragma once

#include <netinet/in.h>
#include <netinet/sctp.h>

#include <variant>

#include "backends/host/devices.hpp"
#include "backends/posix/descriptor.hpp"
#include "backends/rail/rail_settings.hpp"

namespace twinrail::backends::sctp {

using Association = sctp_assoc_t;

/// A one-to-many SCTP socket that never blocks.
class Socket {
public:
  struct Data {
    Association association = 0;
    core::Lane stream = 0;
    core::Bytes bytes; ///< A message or a part of one, valid until the next `receive`.
    bool ends_message = false;
  };
  struct Established {};
  /// The association has ended, or the peer has restarted it. Either way, what was under way is lost.
  struct Lost {
    Association association = 0;
  };
  using Event = std::variant<Data, Established, Lost>;

  /// This machine's interfaces. Throws Unavailable if the kernel has no SCTP.
  static std::vector<Device> list_devices();

  /// Listens on all the devices. Throws Unavailable.
  Socket(std::span<const Device> devices, const SctpSettings& settings);

  int descriptor() const { return socket_.number(); }
  /// Socket addresses end to end, as `associate` takes them.
  core::Bytes addresses() const { return {addresses_.data(), addresses_.size()}; }
  /// The smaller of its two buffers, as the kernel has granted them.
  std::size_t buffer_size() const;

  /// Starts an association, or finds the one that the peer has started. Zero if there is no route.
  Association associate(core::Bytes addresses) const;
  void abort(Association association) const;
  /// All or nothing: `done`, `full` or `failed`.
  core::Posted send(Association association, core::Lane stream, std::span<const core::Bytes> parts) const;
  std::optional<Event> receive();

private:
  template <class T> void set(int level, int option, const T& value) const;
  void tune(const SctpSettings& settings) const;
  void bind(std::span<const Device> devices);

  Descriptor socket_;
  std::vector<std::byte> addresses_;
  std::vector<std::byte> buffer_;
};

} // namespace twinrail::backends::sctp
