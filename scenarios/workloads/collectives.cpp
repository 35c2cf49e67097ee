#include "scenarios/workloads/collectives.hpp"

#include <array>
#include <bit>

// A coroutine outlives its call, so it takes its arguments by value.
// NOLINTBEGIN(performance-unnecessary-value-param)

namespace twinrail::scenarios {
namespace {

using core::Rank;

Operation send_to(Rank peer, std::uint64_t size) { return {Verb::isend, {peer}, size}; }
Operation receive_from(Rank peer, std::uint64_t size) { return {Verb::irecv, {peer}, size}; }

Share equal_shares(std::uint64_t size, Rank ranks) {
  const auto pieces = static_cast<std::uint64_t>(ranks);
  return
      [=](Rank piece) { return size / pieces + (static_cast<std::uint64_t>(piece) < size % pieces ? 1 : 0); };
}

/// Runs a program whose members are some of the ranks.
Program among(std::function<Rank(Rank)> rank_of_member, Program program) {
  while (const Operation* step = program.next()) {
    Operation operation = *step;
    if (is_request(operation.verb)) operation.envelope.peer = rank_of_member(operation.envelope.peer);
    co_yield operation;
  }
}

/// A rank's place in a binomial tree. Its children are at each power of two below `span`.
struct Branch {
  Branch(Member self, Rank root)
      : from_root(self.behind(root)), ranks(self.ranks),
        span(from_root == 0 ? static_cast<Rank>(std::bit_ceil(static_cast<unsigned>(ranks)))
                            : from_root & -from_root) {}

  bool has_child_at(Rank distance) const { return from_root + distance < ranks; }

  Rank from_root;
  Rank ranks;
  Rank span;
};

} // namespace

Program barrier(Member self) {
  for (Rank distance = 1; distance < self.ranks; distance *= 2) {
    co_yield receive_from(self.behind(distance), 0);
    co_yield send_to(self.ahead(distance), 0);
    co_yield wait_all;
  }
}

Program bcast(Member self, Rank root, std::uint64_t size) {
  const Branch branch(self, root);
  if (self.rank != root) {
    co_yield receive_from(self.behind(branch.span), size);
    co_yield wait_all;
  }
  for (Rank distance = branch.span / 2; distance > 0; distance /= 2) {
    if (branch.has_child_at(distance)) co_yield send_to(self.ahead(distance), size);
  }
  co_yield wait_all;
}

Program reduce(Member self, Rank root, std::uint64_t size) {
  const Branch branch(self, root);
  for (Rank distance = 1; distance < branch.span && branch.has_child_at(distance); distance *= 2) {
    co_yield receive_from(self.ahead(distance), size);
    co_yield wait_all;
  }
  if (self.rank != root) co_yield send_to(self.behind(branch.span), size);
  co_yield wait_all;
}

Program doubling_allreduce(Member self, std::uint64_t size) {
  const auto doubling = static_cast<Rank>(std::bit_floor(static_cast<unsigned>(self.ranks)));
  const Rank pairs = self.ranks - doubling;
  const bool is_paired = self.rank < 2 * pairs;
  if (is_paired && self.rank % 2 == 0) {
    co_yield receive_from(self.rank + 1, size);
    co_yield send_to(self.rank + 1, size);
    co_yield wait_all;
    co_return;
  }
  if (is_paired) {
    co_yield receive_from(self.rank - 1, size);
    co_yield wait_all;
  }

  const Rank place = is_paired ? self.rank / 2 : self.rank - pairs;
  for (Rank bit = 1; bit < doubling; bit *= 2) {
    const Rank other = place ^ bit;
    const Rank partner = other < pairs ? 2 * other + 1 : other + pairs;
    co_yield receive_from(partner, size);
    co_yield send_to(partner, size);
    co_yield wait_all;
  }

  if (!is_paired) co_return;
  co_yield send_to(self.rank - 1, size);
  co_yield wait_all;
}

Program ring_allreduce(Member self, std::uint64_t size) {
  const Share size_of = equal_shares(size, self.ranks);
  for (Rank step = 0; step < 2 * (self.ranks - 1); ++step) {
    co_yield receive_from(self.behind(1), size_of(self.behind((step + 1) % self.ranks)));
    co_yield send_to(self.ahead(1), size_of(self.behind(step % self.ranks)));
    co_yield wait_all;
  }
}

Program hierarchical_allreduce(Seating self, std::uint64_t size) {
  const std::vector<Rank>& own = self.nodes[static_cast<std::size_t>(self.node)];
  const auto neighbour = [&own](Rank position) { return own[static_cast<std::size_t>(position)]; };
  const auto counterpart = [&self](Rank node) {
    return self.nodes[static_cast<std::size_t>(node)][static_cast<std::size_t>(self.position)];
  };
  const Member in_node{self.position, self.least_in_node};
  if (in_node.rank >= in_node.ranks) {
    co_yield receive_from(neighbour(in_node.rank % in_node.ranks), size);
    co_yield send_to(neighbour(in_node.rank % in_node.ranks), size);
    co_yield wait_all;
    co_return;
  }

  for (Rank extra = in_node.rank + in_node.ranks; extra < std::ssize(own); extra += in_node.ranks)
    co_yield receive_from(neighbour(extra), size);
  co_yield wait_all;
  const Share piece = equal_shares(size, in_node.ranks);
  const Member across{self.node, static_cast<Rank>(self.nodes.size())};
  std::array phases{among(neighbour, reduce_scatter(in_node, piece)),
                    among(counterpart, ring_allreduce(across, piece(in_node.rank))),
                    among(neighbour, allgather(in_node, piece))};
  for (Program& phase : phases) {
    while (const Operation* step = phase.next()) co_yield *step;
  }
  for (Rank extra = in_node.rank + in_node.ranks; extra < std::ssize(own); extra += in_node.ranks)
    co_yield send_to(neighbour(extra), size);
  co_yield wait_all;
}

Program scan(Member self, std::uint64_t size) {
  for (Rank distance = 1; distance < self.ranks; distance *= 2) {
    if (self.rank >= distance) co_yield receive_from(self.rank - distance, size);
    if (self.rank + distance < self.ranks) co_yield send_to(self.rank + distance, size);
    co_yield wait_all;
  }
}

Program gather(Member self, Rank root, std::uint64_t own, Share from) {
  if (self.rank != root) co_yield send_to(root, own);
  for (Rank distance = 1; self.rank == root && distance < self.ranks; ++distance)
    co_yield receive_from(self.ahead(distance), from(self.ahead(distance)));
  co_yield wait_all;
}

Program scatter(Member self, Rank root, Share to, std::uint64_t own) {
  if (self.rank != root) co_yield receive_from(root, own);
  for (Rank distance = 1; self.rank == root && distance < self.ranks; ++distance)
    co_yield send_to(self.ahead(distance), to(self.ahead(distance)));
  co_yield wait_all;
}

Program allgather(Member self, Share from) {
  for (Rank step = 0; step < self.ranks - 1; ++step) {
    co_yield receive_from(self.behind(1), from(self.behind(step + 1)));
    co_yield send_to(self.ahead(1), from(self.behind(step)));
    co_yield wait_all;
  }
}

Program reduce_scatter(Member self, Share to) {
  for (Rank step = 1; step < self.ranks; ++step) {
    co_yield receive_from(self.behind(1), to(self.behind(step + 1)));
    co_yield send_to(self.ahead(1), to(self.behind(step)));
    co_yield wait_all;
  }
}

Program exchange_pairwise(Member self, Share to, Share from) {
  for (Rank distance = 1; distance < self.ranks; ++distance) {
    co_yield receive_from(self.behind(distance), from(self.behind(distance)));
    co_yield send_to(self.ahead(distance), to(self.ahead(distance)));
    co_yield wait_all;
  }
}

} // namespace twinrail::scenarios

// NOLINTEND(performance-unnecessary-value-param)
