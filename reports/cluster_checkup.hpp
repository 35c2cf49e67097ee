#pragma once

#include "reports/checkup.hpp"

namespace twinrail::reports {

/// What `doctor` found out under a launcher.
struct ClusterCheckup {
  /// A rank that stands for its node.
  struct Node {
    int rank = 0;
    std::string host;
    std::string system; ///< Its kernel, and its limit on locked memory.
  };

  struct Pair {
    std::size_t one = 0; ///< A position in `nodes`, as the next is.
    std::size_t other = 0;
    bool is_reached = false;
    double latency = 0;   ///< In seconds, one way.
    double bandwidth = 0; ///< In bits a second.
  };

  struct Rail {
    std::string name;
    std::string kind;
    bool is_required = false;         ///< If not, it may be one that the cluster simply does not have.
    std::string problem;              ///< Why it could not be opened.
    std::vector<std::string> devices; ///< By node.
    std::vector<Pair> pairs;
    std::vector<std::string> broken_clauses; ///< By node: the first, or nothing.
    std::vector<std::string> warnings;

    bool works() const;
    /// Those far slower than the best quarter of the pairs.
    std::vector<Pair> odd_pairs() const;
  };

  std::vector<Node> nodes;
  bool is_one_node = false; ///< Two of its ranks then take the place of two nodes.
  std::vector<Rail> rails;

  bool passed() const;
};

std::string summarize(const ClusterCheckup& checkup);
std::string to_json(const ClusterCheckup& checkup, int indent = -1);

} // namespace twinrail::reports
