#include <fmt/format.h>

#include <set>

#include "scenarios/format/workload_tables.hpp"
#include "scenarios/text/quantity.hpp"

namespace twinrail::scenarios {
namespace {

using core::Rank;

constexpr std::size_t most_jobs = 4096;

/// One of "3", "0..15" and "0..15:2".
void append_range(const Node& node, std::string_view text, std::vector<Rank>& ranks) {
  const auto number_in = [&](std::string_view word) {
    word = trim(word);
    if (word.empty() || word.size() > 7 || word.find_first_not_of("0123456789") != std::string_view::npos)
      node.fail(
          fmt::format(R"({} is no list of ranks; write it like "0..15" or "0..63:2,70")", node.quoted()));
    return static_cast<Rank>(parse_number(word));
  };
  const std::size_t dots = text.find("..");
  const std::size_t colon = dots != std::string_view::npos ? text.find(':', dots) : dots;
  const Rank first = number_in(text.substr(0, dots));
  const Rank last =
      dots != std::string_view::npos ? number_in(text.substr(0, colon).substr(dots + 2)) : first;
  const Rank step = colon != std::string_view::npos ? number_in(text.substr(colon + 1)) : 1;
  if (last < first || step == 0)
    node.fail(fmt::format("{} does not rise; swap its ends, or raise its step", node.quoted()));
  if (last >= most_ranks || std::ssize(ranks) + (last - first) / step >= most_ranks)
    node.fail(fmt::format("there can be at most {} ranks; lower it", most_ranks));
  for (Rank rank = first; rank <= last; rank += step) ranks.push_back(rank);
}

void append_ranks(const Node& node, std::vector<Rank>& ranks) {
  if (!node.json().is_string()) return rank_number().read(node, ranks.emplace_back());
  const std::string_view text = node.json().get_ref<const std::string&>();
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    append_range(node, text.substr(start, end - start), ranks);
    start = end + 1;
  }
}

std::string spell_ranks(const std::vector<Rank>& ranks) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    const Rank step = first + 1 < ranks.size() ? ranks[first + 1] - ranks[first] : 0;
    while (step > 0 && last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == step) ++last;
    ranges.push_back(last == first ? std::to_string(ranks[first])
                                   : fmt::format("{}..{}{}", ranks[first], ranks[last],
                                                 step > 1 ? fmt::format(":{}", step) : ""));
  }
  return fmt::format("{}", fmt::join(ranges, ","));
}

Codec<std::vector<Rank>> ranks_codec() {
  const auto read = [](const Node& node, std::vector<Rank>& ranks) {
    if (!node.json().is_array()) return append_ranks(node, ranks);
    for (std::size_t i = 0; i < node.json().size(); ++i) append_ranks(node[i], ranks);
    if (ranks.empty()) node.fail("is empty; add a rank");
  };
  return {
      read,
      [](const std::vector<Rank>& ranks) { return Json(spell_ranks(ranks)); },
      {{"type", {"string", "integer", "array"}}, {"x-values", R"(such as "0..15", "0..63:2,70" or a list)"}}};
}

/// The keys of a job beside those of its workload.
const Table<Job>& own_keys() {
  static const Table<Job> table =
      Table<Job>()
          .add("name", &Job::name, text(),
               "Names the job in results; its other keys are a pattern's or a script's", Presence::required)
          .add("ranks", &Job::ranks, ranks_codec(), "Its own ranks, which its workload numbers from 0",
               Presence::required);
  return table;
}

Codec<Job> job_codec() {
  const Codec<Pattern> pattern = pattern_codec();
  const auto read = [pattern](const Node& node, Job& job) {
    for (const char* form : {"file", "application", "program", "jobs"}) {
      if (node.has(form)) node[form].fail(R"(a job is a "pattern" or a "script"; run this one by itself)");
    }
    if (!node.json().is_object())
      node.fail(R"(expected a job, such as {"name": "a", "ranks": "0..7", "pattern": "ring"})");
    Json mine = Json::object();
    Json rest = Json::object();
    for (const auto& [key, value] : node.json().items())
      (key == "name" || key == "ranks" ? mine : rest)[key] = value;
    own_keys().read(node.standing_for(mine), job);
    node.has("script") ? script_table().read(node.standing_for(rest), job.workload.emplace<Script>())
                       : pattern.read(node.standing_for(rest), job.workload.emplace<Pattern>());
  };
  const auto write = [pattern](const Job& job) {
    const auto* script = std::get_if<Script>(&job.workload);
    Json json = own_keys().write(job);
    json.update(script != nullptr ? script_table().write(*script)
                                  : pattern.write(std::get<Pattern>(job.workload)));
    return json;
  };
  Json forms = Json::array({pattern.schema, script_table().schema()});
  for (Json& form : forms) form["properties"].update(own_keys().schema()["properties"]);
  return {read, write, {{"anyOf", forms}, {"x-values", "objects"}}};
}

} // namespace

const Table<Jobs>& jobs_table() {
  static const Table<Jobs> table = [] {
    Codec<Jobs> list = list_of(job_codec());
    list.read = [read = list.read](const Node& node, Jobs& jobs) {
      if (node.json().size() > most_jobs) node.fail(fmt::format("has more than {}; remove some", most_jobs));
      read(node, jobs);
      if (jobs.empty()) node.fail("is empty; add a job");
    };
    return Table<Jobs>().add("jobs", list, "Workloads that run at once, each on ranks of its own",
                             Presence::required);
  }();
  return table;
}

Rank ranks_needed_by(const Jobs& jobs) {
  Rank highest = 0;
  for (const Job& job : jobs) highest = std::max(highest, std::ranges::max(job.ranks));
  return highest + 1;
}

void check_jobs(const Node& list, const Jobs& jobs, Scenario& scenario) {
  std::set<std::string_view> names;
  std::vector<const Job*> owners(static_cast<std::size_t>(scenario.ranks));
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const Job& job = jobs[i];
    if (job.name.empty()) list[i]["name"].fail("is empty; give the job a name");
    if (!names.insert(job.name).second)
      list[i]["name"].fail(fmt::format("two jobs are called \"{}\"; rename one", job.name));
    require_rank(list[i]["ranks"], std::ranges::max(job.ranks), scenario.ranks);
    for (const Rank rank : job.ranks) {
      if (const Job* owner = std::exchange(owners[static_cast<std::size_t>(rank)], &job))
        list[i]["ranks"].fail(fmt::format(
            R"(rank {} is already in job "{}", and a rank runs one job; to share nodes, raise ranks_per_node and give each job some of a node's ranks)",
            rank, owner->name));
    }
    const auto ranks = static_cast<Rank>(job.ranks.size());
    const auto* script = std::get_if<Script>(&job.workload);
    script != nullptr ? check_script(list[i]["script"], *script, ranks, scenario)
                      : check_pattern(list[i], std::get<Pattern>(job.workload), ranks, scenario);
  }
}

} // namespace twinrail::scenarios
