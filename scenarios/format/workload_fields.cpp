#include <fmt/core.h>

#include <charconv>

#include "scenarios/format/workload_tables.hpp"
#include "scenarios/text/quantity.hpp"

namespace twinrail::scenarios {
namespace {

Codec<double> flop_rate() {
  return {[](const Node& node, double& value) {
            value = read_quantity(node, parse_flops_per_second);
            if (value < 1 || value > 1e21)
              node.fail(fmt::format("{} is out of range; use 1 to 1e21 flop/s", node.quoted()));
          },
          [](const double& value) { return Json(value); },
          {{"type", {"number", "string"}}, {"x-values", R"(such as 2.5e9 or "2.5Gf")"}}};
}

const Table<WorkloadFile>& file_table() {
  static const Table<WorkloadFile> table =
      Table<WorkloadFile>()
          .add("file", &WorkloadFile::path, file_path(),
               "A GOAL schedule, an htsim connection matrix, an SMPI trace or a list of such traces; it "
               "gives ranks",
               Presence::required)
          .add("flop_rate", &WorkloadFile::flop_rate, optional(flop_rate()),
               "At which an SMPI trace computes; by default that of the platform's hosts, or else 1e9");
  return table;
}

const Table<ApplicationCall>& application_table() {
  static const Table<ApplicationCall> table =
      Table<ApplicationCall>()
          .add("application", &ApplicationCall::name, text(),
               "A function for each rank that your program registers", Presence::required)
          .add("arguments", &ApplicationCall::arguments, arguments_codec(),
               "Those that the application declares");
  return table;
}

const Table<MpiProgram>& program_table() {
  static const Table<MpiProgram> table = Table<MpiProgram>().add(
      "program", &MpiProgram::name, text(),
      "Says that it is for an MPI program; the program itself is named after -- on the command line",
      Presence::required);
  return table;
}

void check_program(const Node& root, const Scenario& scenario) {
  if (!scenario.runs_program()) {
    if (scenario.cpu_factor) root["cpu_factor"].fail("only an MPI program has CPU time to charge; remove it");
    return;
  }
  if (scenario.ranks > most_program_ranks)
    root["ranks"].fail(fmt::format("an MPI program can have at most {}; lower it", most_program_ranks));
  if (!scenario.stragglers.empty())
    root["stragglers"].fail(R"(an MPI program does not say when it computes; use a "pause" fault)");
  if (!scenario.protocol.contexts_ordered_by_tag.empty())
    root["contexts"].fail("an MPI program may receive any tag; remove the key");
}

void check_stragglers(const Node& list, const Scenario& scenario) {
  const auto* pattern = std::get_if<Pattern>(&scenario.workload);
  for (std::size_t i = 0; i < scenario.stragglers.size(); ++i) {
    const Straggler& straggler = scenario.stragglers[i];
    if (straggler.rank) require_rank(list[i]["rank"], *straggler.rank, scenario.ranks);
    if (!list[i].has("slowdown") && !list[i].has("delay"))
      list[i].fail(R"(needs "slowdown" or "delay"; add one)");
    if (const auto schedule = schedule_of(scenario.workload); schedule && !schedule->computes)
      list[i].fail(R"(the workload's file has no computation to lengthen; use a "pause" fault)");
    if (pattern == nullptr) continue;
    if (pattern->kind == PatternKind::random)
      list[i].fail(R"(random traffic does not compute; use a "pause" fault)");
    if (straggler.slowdown != 1 && !pattern->compute.otherwise && pattern->compute.by_rank.empty())
      list[i]["slowdown"].fail(
          R"(the pattern has no computation to slow; give it "compute", or use "delay")");
  }
}

} // namespace

core::Rank rank_in_key(const Node& object, const std::string& key) {
  core::Rank rank = -1;
  std::from_chars(key.data(), key.data() + key.size(), rank);
  if (rank < 0 || std::to_string(rank) != key)
    object[key].fail(R"(is not a rank; the keys are "0", "1" and so on)");
  return rank;
}

void require_rank(const Node& node, core::Rank rank, core::Rank ranks) {
  if (rank < ranks) return;
  node.fail(fmt::format("rank {} is out of range with {} ranks; set \"ranks\" to {} or more", rank, ranks,
                        rank + 1L));
}

Codec<Workload> workload_codec() {
  const Codec<Pattern> pattern = pattern_codec();
  const auto read = [pattern](const Node& node, Workload& workload) {
    std::vector<std::string_view> forms{"pattern", "script", "file", "application", "program", "jobs"};
    std::erase_if(forms, [&](std::string_view form) { return !node.has(form); });
    if (forms.size() > 1) node.fail(fmt::format(R"(has both "{}" and "{}"; remove one)", forms[0], forms[1]));

    if (node.has("application")) return application_table().read(node, workload.emplace<ApplicationCall>());
    if (node.has("program")) return program_table().read(node, workload.emplace<MpiProgram>());
    if (node.has("jobs")) return jobs_table().read(node, workload.emplace<Jobs>());
    if (node.has("file")) return file_table().read(node, workload.emplace<WorkloadFile>());
    if (node.has("script")) return script_table().read(node, workload.emplace<Script>());
    pattern.read(node, workload.emplace<Pattern>());
  };
  const auto write = [pattern](const Workload& workload) {
    if (const auto* file = std::get_if<WorkloadFile>(&workload)) return file_table().write(*file);
    if (const auto* call = std::get_if<ApplicationCall>(&workload)) return application_table().write(*call);
    if (const auto* program = std::get_if<MpiProgram>(&workload)) return program_table().write(*program);
    if (const auto* jobs = std::get_if<Jobs>(&workload)) return jobs_table().write(*jobs);
    const auto* script = std::get_if<Script>(&workload);
    return script != nullptr ? script_table().write(*script) : pattern.write(std::get<Pattern>(workload));
  };
  return {read,
          write,
          {{"anyOf",
            {pattern.schema, script_table().schema(), file_table().schema(), program_table().schema(),
             application_table().schema(), jobs_table().schema()}}}};
}

Codec<std::vector<Straggler>> stragglers_codec() {
  return unless_empty(
      list_of(Table<Straggler>()
                  .add("rank", &Straggler::rank, optional(rank_number()), "By default, every one")
                  .add("probability", &Straggler::probability, real(0, 1), "That it strikes a computation")
                  .add("slowdown", &Straggler::slowdown, real(1, 1e6), "Multiplies the computation's time")
                  .add("delay", &Straggler::delay, duration(), "Is added to the computation's time")
                  .codec()));
}

void read_workload_file(const Node& root, Scenario& scenario, std::shared_ptr<const Schedule> known) {
  if (const auto* jobs = std::get_if<Jobs>(&scenario.workload); jobs != nullptr && !root.has("ranks"))
    scenario.ranks = ranks_needed_by(*jobs);
  auto* file = std::get_if<WorkloadFile>(&scenario.workload);
  if (file == nullptr) return;
  file->schedule = known ? std::move(known) : read_schedule(existing_file(root["workload"]["file"]));

  const core::Rank ranks = file->schedule->ranks;
  if (root.has("ranks") && scenario.ranks != ranks)
    root["ranks"].fail(fmt::format("the workload's file has {} ranks; remove the key", ranks));
  scenario.ranks = ranks;
  scenario.notes.insert(scenario.notes.end(), file->schedule->notes.begin(), file->schedule->notes.end());
  if (file->flop_rate && !file->schedule->counts_flops)
    scenario.notes.emplace_back("flop_rate has no effect, since the workload's file counts no flops");
}

void check_workload(const Node& root, Scenario& scenario) {
  const Node node = root["workload"];
  if (const auto* pattern = std::get_if<Pattern>(&scenario.workload))
    check_pattern(node, *pattern, scenario.ranks, scenario);
  if (const auto* script = std::get_if<Script>(&scenario.workload))
    check_script(node["script"], *script, scenario.ranks, scenario);
  if (const auto* jobs = std::get_if<Jobs>(&scenario.workload)) check_jobs(node["jobs"], *jobs, scenario);
  if (const auto schedule = schedule_of(scenario.workload);
      schedule && schedule->has_any_tag && scenario.protocol.is_ordered_by_tag(0))
    root["contexts"].fail(
        R"(context 0 has "any_tag": false, and the workload's file receives any tag; change that)");
  if (scenario.runs_user_code() && scenario.payload == PayloadMode::none)
    root["payload"].fail(R"(an application reads its messages; use "checked" or "unchecked")");
  if (scenario.runs_application() && scenario.ranks > most_application_ranks)
    root["ranks"].fail(fmt::format("an application can have at most {}; lower it", most_application_ranks));
  check_program(root, scenario);
  check_stragglers(root["stragglers"], scenario);
}

} // namespace twinrail::scenarios
