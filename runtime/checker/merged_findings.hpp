#pragma once

#include <map>

#include "runtime/checker/rank_result.hpp"

namespace twinrail::runtime {

/// The findings of all ranks, for a diagnosis. What several ranks say alike is said once, with a list of
/// those ranks.
class MergedFindings {
public:
  void add(const std::string& sentence);
  void add(const Findings& findings);

  bool empty() const { return groups_.empty(); }
  void append_to(std::vector<std::string>& diagnosis) const;
  /// The first sentences that were merged into others.
  const std::vector<std::string>& merged() const { return merged_; }

private:
  struct Group {
    std::string first_sentence;
    std::vector<core::Rank> other_ranks;
  };

  std::vector<Group> groups_;
  std::map<std::string, std::size_t, std::less<>> group_by_text_; ///< Without the rank that it starts with.
  std::vector<std::string> merged_;
  std::uint64_t left_out_ = 0;
};

} // namespace twinrail::runtime
