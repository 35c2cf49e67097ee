#pragma once

// The forms of a workload.

#include "scenarios/format/tables.hpp"

namespace twinrail::scenarios {

inline constexpr std::uint64_t most_repeats = 1'000'000'000'000;

inline Codec<std::uint64_t> message_size() { return size<std::uint64_t>(0, largest_message); }
inline Codec<core::Rank> rank_number() { return count<core::Rank>(0, most_ranks - 1); }

// workload_fields.cpp
core::Rank rank_in_key(const Node& object, const std::string& key);
void require_rank(const Node& node, core::Rank rank, core::Rank ranks);

// pattern_fields.cpp
Codec<Pattern> pattern_codec();
void check_pattern(const Node& node, const Pattern& pattern, core::Rank ranks, Scenario& scenario);

// script_fields.cpp
const Table<Script>& script_table();
void check_script(const Node& node, const Script& script, core::Rank ranks, const Scenario& scenario);

// job_fields.cpp
const Table<Jobs>& jobs_table();
/// One more than the highest that a job has.
core::Rank ranks_needed_by(const Jobs& jobs);
void check_jobs(const Node& list, const Jobs& jobs, Scenario& scenario);

} // namespace twinrail::scenarios
