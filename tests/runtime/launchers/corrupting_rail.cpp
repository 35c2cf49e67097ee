// A plug-in with a rail that damages the large packets from rank 3 to rank 2. Its sockets are files, which
// all the nodes of a test can see.

#include <sys/socket.h>
#include <sys/un.h>
#include <twinrail/plugin.hpp>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <vector>

namespace {

sockaddr_un address_at(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  return address;
}

class CorruptingTransport : public twinrail::Transport {
public:
  explicit CorruptingTransport(const Setup& setup)
      : rank_(setup.rank), path_("/run/rail-" + std::to_string(getpid()) + "-" + std::to_string(socket_)),
        incoming_(setup.largest_packet) {
    const sockaddr_un own = address_at(path_);
    unlink(path_.c_str());
    (void)bind(socket_, reinterpret_cast<const sockaddr*>(&own), sizeof(own));
  }
  ~CorruptingTransport() override { close(socket_); }

  std::string address() override { return path_; }
  int descriptor() override { return socket_; }

  Sent send(twinrail::Rank peer, std::string_view address, std::span<const std::byte> packet) override {
    std::vector copy(packet.begin(), packet.end());
    if (rank_ == 3 && peer == 2 && copy.size() > 1000) copy.back() = ~copy.back();
    const sockaddr_un to = address_at(address);
    if (sendto(socket_, copy.data(), copy.size(), 0, reinterpret_cast<const sockaddr*>(&to), sizeof(to)) >= 0)
      return Sent::taken;
    return errno == EAGAIN ? Sent::full : Sent::failed;
  }

  std::span<const std::byte> receive() override {
    return std::span(incoming_).first(
        std::max<ssize_t>(recv(socket_, incoming_.data(), incoming_.size(), 0), 0));
  }

private:
  int socket_ = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
  twinrail::Rank rank_;
  std::string path_;
  std::vector<std::byte> incoming_;
};

} // namespace

void twinrail_register(twinrail::Registry& registry) {
  registry.rails["corrupting"] = {
      [](const auto& setup) { return std::make_unique<CorruptingTransport>(setup); }};
}
