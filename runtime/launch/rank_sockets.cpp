#include "runtime/launch/rank_sockets.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cstring>

#include "backends/host/placement.hpp"
#include "backends/launch/job_board.hpp"
#include "backends/launch/launcher.hpp"
#include "backends/posix/limits.hpp"
#include "runtime/control/news.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

using backends::Device;
using core::Rank;

/// Loopback, and then in the kernel's order, in which a cluster's management network usually comes first.
std::vector<backends::IpAddress> addresses_to_listen_on(const backends::DeviceWish& wish) {
  const std::vector<Device> interfaces = backends::list_interfaces();
  std::vector addresses{backends::Subnet::parse("127.0.0.1/8")->base};
  if (wish.is_stated()) {
    addresses.push_back(*interfaces[choose_device(interfaces, wish, {})].address);
    return addresses;
  }
  for (const std::string& name : names_of_usable(interfaces))
    addresses.push_back(*interfaces[choose_device(interfaces, {name}, {})].address);
  return addresses;
}

} // namespace

// Meeting

std::string RankSockets::listen(const backends::DeviceWish& device) {
  backends::allow_many_open_files();
  key_ = backends::JobBoard::new_key();
  std::vector<std::string> addresses;
  for (const backends::IpAddress& address : addresses_to_listen_on(device))
    addresses.push_back(ports_.emplace_back(address).address());
  return nlohmann::json{
      {"key", key_}, {"node", backends::Placement::node_identity()}, {"addresses", addresses}}
      .dump();
}

void RankSockets::connect(const std::string& invitation) {
  const nlohmann::json lead = nlohmann::json::parse(invitation);
  const auto addresses = lead["addresses"].get<std::vector<std::string>>();
  std::vector<std::string> failures;
  // Containers that differ in something else may still share their loopback, so that comes last.
  const std::size_t first = lead["node"] == backends::Placement::node_identity() ? 0 : 1;
  for (std::size_t tried = 0; tried < addresses.size(); ++tried) {
    const std::string& address = addresses[(first + tried) % addresses.size()];
    backends::Descriptor socket = ControlPort::call(address, {.key = lead["key"], .rank = rank_});
    if (socket.is_open()) return void(sockets_.emplace_back(std::move(socket)));
    failures.push_back(fmt::format("{} ({})", address.substr(0, address.find(' ')), std::strerror(errno)));
  }
  throw Unavailable(
      fmt::format("rank {} on {} cannot reach rank 0 at {}; allow TCP between the nodes, or name an "
                  "interface with --launch-device",
                  rank_, backends::Placement::host_name(), fmt::join(failures, ", ")));
}

void RankSockets::accept_all() {
  while (std::ssize(sockets_) < ranks_) sockets_.emplace_back(backends::Descriptor());
  await_ranks("reach rank 0", [&](std::vector<pollfd>& events) {
    for (const ControlPort& port : ports_) {
      while (auto caller = port.accept(key_))
        sockets_.at(static_cast<std::size_t>(caller->hello.rank)) = ControlSocket(std::move(caller->socket));
      events.push_back({port.descriptor(), POLLIN, 0});
    }
    std::vector<Rank> absent;
    for (Rank rank = 1; rank < ranks_; ++rank) {
      if (to(rank).is_closed()) absent.push_back(rank);
    }
    return absent;
  });
  ports_.clear();
}

// Steps

void RankSockets::await_ranks(std::string_view what,
                              const std::function<std::vector<Rank>(std::vector<pollfd>&)>& attend) {
  const auto started = std::chrono::steady_clock::now();
  for (AwakeTime time;;) {
    std::vector<pollfd> events;
    const std::vector<Rank> absent = attend(events);
    if (absent.empty()) return;
    if (time.advance_to(std::chrono::steady_clock::now() - started) > timeout_) {
      break_up(absent.front());
      throw Unavailable(
          fmt::format("{} did not {} within {:g} s; check that its node is up, or raise --launch-timeout",
                      backends::name_ranks(absent), what, core::to_seconds(timeout_)));
    }
    poll(events.data(), events.size(), 100);
  }
}

std::vector<std::string> RankSockets::gather(const std::string& own) {
  if (rank_ != 0) {
    to(0).send({ControlMessage::Type::step, own});
    return {};
  }
  std::vector<std::string> texts(sockets_.size());
  texts.front() = own;
  std::vector<Rank> waiting;
  for (Rank rank = 1; rank < ranks_; ++rank) {
    if (!to(rank).is_closed()) waiting.push_back(rank);
  }
  await_ranks("answer", [&](std::vector<pollfd>& events) {
    std::erase_if(waiting, [&](Rank rank) {
      // News of the last run may still be on its way.
      while (auto message = to(rank).receive()) {
        if (message->type != ControlMessage::Type::step) continue;
        texts[static_cast<std::size_t>(rank)] = std::move(message->body);
        return true;
      }
      if (to(rank).is_closed()) {
        break_up(rank);
        throw Unavailable(fmt::format("rank {} has left the job", rank));
      }
      events.push_back(to(rank).events());
      return false;
    });
    return waiting;
  });
  return texts;
}

std::string RankSockets::scatter(const std::function<std::string(std::size_t)>& text_for) {
  if (rank_ != 0) {
    // The lead may be busy for long, and says for itself why it has left.
    const auto message = to(0).await();
    if (!message) throw Unavailable("");
    return message->body;
  }
  for (std::size_t rank = 1; rank < sockets_.size(); ++rank)
    sockets_[rank].send({ControlMessage::Type::step, text_for(rank)});
  for (ControlSocket& socket : sockets_) socket.await_sent(timeout_);
  return text_for(0);
}

/// The others are in the middle of a step, and would take the next one's messages for its answer.
void RankSockets::break_up(Rank cause) {
  lose(cause);
  for (ControlSocket& socket : sockets_) socket.close();
}

void RankSockets::lose(Rank rank) {
  to(rank).close();
  lost_.push_back(rank);
}

} // namespace twinrail::runtime
