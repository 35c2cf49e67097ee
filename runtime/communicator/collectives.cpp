// Barrier, broadcast and allreduce, by the algorithms that MPIs use for short messages.

#include <fmt/core.h>

#include <bit>

#include "runtime/communicator/driver.hpp"

namespace twinrail {
namespace {

/// No plain tag has bit 31, so no receive of the user's fits it. One tag is enough, since messages keep their
/// order.
constexpr core::WideTag collective_tag = 0xffff'fffe;

/// One rank's part in one collective. It goes on after an error, so that live ranks do not wait for it.
class Collective {
public:
  Collective(Communicator::Driver& driver, Context context) : driver_(driver), context_(context) {}

  void send(Rank to, std::span<std::byte> bytes) { finish(start(scenarios::Verb::isend, to, bytes)); }
  void receive(Rank from, std::span<std::byte> room) { finish(start(scenarios::Verb::irecv, from, room)); }
  void exchange(Rank to, std::span<std::byte> bytes, Rank from, std::span<std::byte> room) {
    const Request incoming = start(scenarios::Verb::irecv, from, room);
    send(to, bytes);
    finish(incoming);
  }

  Status status() const { return first_error_; }

private:
  Request start(scenarios::Verb verb, Rank peer, std::span<std::byte> memory) {
    return driver_.start(verb, {peer, collective_tag, context_}, memory);
  }
  void finish(Request request) {
    const Status status = driver_.wait(request);
    if (first_error_.ok() && !status.ok()) first_error_ = status;
  }

  Communicator::Driver& driver_;
  Context context_;
  Status first_error_;
};

} // namespace

// Dissemination.
Status Communicator::barrier(Context context) {
  Collective collective(driver(), context);
  for (Rank distance = 1; distance < ranks(); distance *= 2)
    collective.exchange((rank() + distance) % ranks(), {}, (rank() - distance + ranks()) % ranks(), {});
  return collective.status();
}

// A binomial tree.
Status Communicator::broadcast(Rank root, Buffer<std::byte> values, Context context) {
  if (root < 0 || root >= ranks())
    throw std::invalid_argument(fmt::format("rank {} is out of range with {} ranks", root, ranks()));
  Collective collective(driver(), context);
  const Rank position = (rank() - root + ranks()) % ranks();
  Rank distance = 1;
  while (distance < ranks() && (position & distance) == 0) distance *= 2;
  if (position != 0) collective.receive((rank() - distance + ranks()) % ranks(), values.bytes());
  for (distance /= 2; distance > 0; distance /= 2) {
    if (position + distance < ranks()) collective.send((rank() + distance) % ranks(), values.bytes());
  }
  return collective.status();
}

// Recursive doubling. Where the ranks are no power of two, the first ones pair up, and the odd rank of each
// pair stands for both.
Status Communicator::allreduce_bytes(std::span<std::byte> values, const Fold& fold, Context context) {
  Collective collective(driver(), context);
  const auto members = static_cast<Rank>(std::bit_floor(static_cast<unsigned>(ranks())));
  const Rank pairs = ranks() - members;
  const bool is_paired = rank() < 2 * pairs;
  if (is_paired && rank() % 2 == 0) {
    collective.send(rank() + 1, values);
    collective.receive(rank() + 1, values);
    return collective.status();
  }

  std::vector<std::byte> theirs(values.size());
  const auto fold_in = [&](Rank peer) {
    peer < rank() ? fold(theirs.data(), values.data(), values.data())
                  : fold(values.data(), theirs.data(), values.data());
  };
  if (is_paired) {
    collective.receive(rank() - 1, theirs);
    fold_in(rank() - 1);
  }
  const Rank member = is_paired ? rank() / 2 : rank() - pairs;
  for (Rank distance = 1; distance < members; distance *= 2) {
    const Rank other = member ^ distance;
    const Rank peer = other < pairs ? 2 * other + 1 : other + pairs;
    collective.exchange(peer, values, peer, theirs);
    fold_in(peer);
  }
  if (is_paired) collective.send(rank() - 1, values);
  return collective.status();
}

} // namespace twinrail
