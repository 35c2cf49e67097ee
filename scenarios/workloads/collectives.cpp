#include "scenarios/workloads/collectives.hpp"

#include <bit>

// A coroutine outlives its call, so it takes its arguments by value.
// NOLINTBEGIN(performance-unnecessary-value-param)

namespace twinrail::scenarios {
namespace {

using core::Rank;

Operation send_to(Rank peer, std::uint64_t size) { return {Verb::isend, {peer}, size}; }
Operation receive_from(Rank peer, std::uint64_t size) { return {Verb::irecv, {peer}, size}; }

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
  const auto pieces = static_cast<std::uint64_t>(self.ranks);
  const auto size_of = [&](Rank piece) {
    return size / pieces + (static_cast<std::uint64_t>(piece) < size % pieces ? 1 : 0);
  };
  for (Rank step = 0; step < 2 * (self.ranks - 1); ++step) {
    co_yield receive_from(self.behind(1), size_of(self.behind((step + 1) % self.ranks)));
    co_yield send_to(self.ahead(1), size_of(self.behind(step % self.ranks)));
    co_yield wait_all;
  }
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

Program exchange_pairwise(Member self, Share to, Share from) {
  for (Rank distance = 1; distance < self.ranks; ++distance) {
    co_yield receive_from(self.behind(distance), from(self.behind(distance)));
    co_yield send_to(self.ahead(distance), to(self.ahead(distance)));
    co_yield wait_all;
  }
}

} // namespace twinrail::scenarios

// NOLINTEND(performance-unnecessary-value-param)
