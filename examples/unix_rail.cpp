// A kind of rail of one's own: Unix datagram sockets, which keep order and lose nothing.
//
//   unix_rail conform --backend unix
//   unix_rail run SCENARIO --backend unix

#include <sys/socket.h>
#include <sys/un.h>
#include <twinrail/twinrail.hpp>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <vector>

namespace {

class UnixTransport : public twinrail::Transport {
public:
  explicit UnixTransport(const Setup& setup) : incoming_(setup.largest_packet), outgoing_(setup.ranks, -1) {
    // With no name given, Linux makes one up that leaves no file behind.
    const sockaddr nameless{.sa_family = AF_UNIX};
    if (socket_ < 0 || bind(socket_, &nameless, sizeof(nameless.sa_family)) != 0)
      throw twinrail::Unavailable(std::string("cannot open a Unix socket: ") + std::strerror(errno));
  }
  UnixTransport(const UnixTransport&) = delete;
  UnixTransport& operator=(const UnixTransport&) = delete;
  ~UnixTransport() override {
    close(socket_);
    for (const int socket : outgoing_) {
      if (socket >= 0) close(socket);
    }
  }

  std::string address() override {
    sockaddr_un name{};
    socklen_t size = sizeof(name);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&name), &size);
    return {reinterpret_cast<const char*>(&name), size};
  }

  Sent send(twinrail::Rank peer, std::string_view address, std::span<const std::byte> packet) override {
    // A socket for each peer, since what waits for a slow one counts against the sender's buffer.
    int& socket = outgoing_[peer];
    if (socket < 0) socket = open_socket();
    const auto* name = reinterpret_cast<const sockaddr*>(address.data());
    if (sendto(socket, packet.data(), packet.size(), 0, name, address.size()) >= 0) return Sent::taken;
    return errno == EAGAIN ? Sent::full : Sent::failed;
  }

  std::span<const std::byte> receive() override {
    const ssize_t size = recv(socket_, incoming_.data(), incoming_.size(), 0);
    return std::span(incoming_).first(size > 0 ? size : 0);
  }

  int descriptor() override { return socket_; }

private:
  static int open_socket() { return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); }

  int socket_ = open_socket();
  std::vector<std::byte> incoming_;
  std::vector<int> outgoing_;
};

} // namespace

int main(int argc, char** argv) {
  twinrail::Registry registry;
  registry.rails["unix"] = {[](const auto& setup) { return std::make_unique<UnixTransport>(setup); }};
  return twinrail::run_command_line(argc, argv, registry);
}
