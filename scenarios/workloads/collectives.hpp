#pragma once

// The usual algorithms, as one rank's messages. Each yields isend, irecv and waitall, and ends with a waitall
// if it has yielded anything. Nothing is computed.

#include <functional>
#include <span>
#include <vector>

#include "scenarios/workloads/program.hpp"

namespace twinrail::scenarios {

struct Member {
  core::Rank rank;
  core::Rank ranks;

  core::Rank ahead(core::Rank distance) const { return (rank + distance) % ranks; }
  core::Rank behind(core::Rank distance) const { return (rank + ranks - distance) % ranks; }
};

/// The bytes that are for a rank, or come from it.
using Share = std::function<std::uint64_t(core::Rank)>;

/// By dissemination.
Program barrier(Member self);

// Along a binomial tree.
Program bcast(Member self, core::Rank root, std::uint64_t size);
Program reduce(Member self, core::Rank root, std::uint64_t size);

/// Ranks beyond a power of two hand their part to a neighbour first, and get the result from it.
Program doubling_allreduce(Member self, std::uint64_t size);
/// A reduce-scatter and then an allgather, of one piece for each rank.
Program ring_allreduce(Member self, std::uint64_t size);

/// A rank among those of all the nodes.
struct Seating {
  std::span<const std::vector<core::Rank>> nodes; ///< The ranks of each.
  core::Rank node = 0;
  core::Rank position = 0; ///< Within its node.
  core::Rank least_in_node = 0;
};
/// A reduce-scatter within each node, a ring allreduce among the ranks that hold the same piece, and an
/// allgather within each node. Where a node has more ranks than another, those hand their part to a
/// neighbour.
Program hierarchical_allreduce(Seating self, std::uint64_t size);

/// By recursive doubling.
Program scan(Member self, std::uint64_t size);

// Each rank with the root directly.
Program gather(Member self, core::Rank root, std::uint64_t own, Share from);
Program scatter(Member self, core::Rank root, Share to, std::uint64_t own);

/// Round a ring.
Program allgather(Member self, Share from);
Program reduce_scatter(Member self, Share to);

/// With one partner each way at a time.
Program exchange_pairwise(Member self, Share to, Share from);

} // namespace twinrail::scenarios
