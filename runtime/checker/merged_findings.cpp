#include "runtime/checker/merged_findings.hpp"

#include <fmt/format.h>

#include <charconv>

#include "reports/units.hpp"

namespace twinrail::runtime {
namespace {

/// Splits "Rank 3 waits" into 3 and " waits". Any other sentence is left whole.
std::pair<std::optional<core::Rank>, std::string_view> split_subject(std::string_view sentence) {
  constexpr std::string_view start = "Rank ";
  core::Rank rank = 0;
  if (!sentence.starts_with(start)) return {std::nullopt, sentence};
  const char* rest = std::from_chars(sentence.begin() + start.size(), sentence.end(), rank).ptr;
  return {rank, {rest, sentence.end()}};
}

/// Such as "ranks 1 to 5, 8".
std::string name_ranks(std::vector<core::Rank> ranks) {
  constexpr std::size_t most_ranges = 8;
  std::ranges::sort(ranks);
  std::vector<std::string> ranges;
  for (auto first = ranks.begin(); first != ranks.end();) {
    if (ranges.size() == most_ranges)
      return fmt::format("ranks {} and {} more", fmt::join(ranges, ", "), ranks.end() - first);
    auto last = first;
    while (std::next(last) != ranks.end() && *std::next(last) <= *last + 1) ++last;
    ranges.push_back(*first == *last ? std::to_string(*first) : fmt::format("{} to {}", *first, *last));
    first = std::next(last);
  }
  return fmt::format("{} {}", ranks.size() == 1 ? "rank" : "ranks", fmt::join(ranges, ", "));
}

} // namespace

void MergedFindings::add(const std::string& sentence) {
  const auto [rank, text] = split_subject(sentence);
  if (const auto known = group_by_text_.find(text); known != group_by_text_.end()) {
    Group& group = groups_[known->second];
    if (sentence == group.first_sentence) return;
    group.other_ranks.push_back(*rank);
    if (merged_.size() < Findings::most_kept) merged_.push_back(sentence);
  } else if (groups_.size() < Findings::most_kept) {
    group_by_text_.emplace(text, groups_.size());
    groups_.push_back({sentence});
  } else {
    ++left_out_;
  }
}

void MergedFindings::add(const Findings& findings) {
  for (const std::string& sentence : findings.kept) add(sentence);
  left_out_ += findings.total - findings.kept.size();
}

void MergedFindings::append_to(std::vector<std::string>& diagnosis) const {
  for (const auto& [sentence, other_ranks] : groups_)
    diagnosis.push_back(other_ranks.empty()
                            ? sentence
                            : fmt::format("{} The same holds for {}.", sentence, name_ranks(other_ranks)));
  if (left_out_ > 0)
    diagnosis.push_back(fmt::format("And {} more like these.", reports::format_count(left_out_)));
}

} // namespace twinrail::runtime
