#include "reports/result.hpp"

#include <fmt/core.h>

#include <cmath>

#include "reports/checkup.hpp"
#include "reports/exploration.hpp"
#include "reports/json.hpp"
#include "reports/value_json.hpp"

namespace twinrail::reports {

// The library's own macro serves only its unordered type. A key that an older result lacks keeps its default.
#define TWINRAIL_JSON_MEMBERS(Type, ...)                                                                     \
  static void to_json(Json& nlohmann_json_j, const Type& nlohmann_json_t) {                                  \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))                                 \
  }                                                                                                          \
  static void from_json(const Json& nlohmann_json_j, Type& nlohmann_json_t) {                                \
    const Type nlohmann_json_default_obj{};                                                                  \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM_WITH_DEFAULT, __VA_ARGS__))                  \
  }

TWINRAIL_JSON_MEMBERS(Messages, sent, delivered, bytes)
TWINRAIL_JSON_MEMBERS(Latency, p50, p99, max, mean)
TWINRAIL_JSON_MEMBERS(LinkUse, name, from, to, cable, bytes, busy_ns, peak_queue_bytes, drops, marks, pauses,
                      trims, paused_ns, was_down, slowed_by)
TWINRAIL_JSON_MEMBERS(RailUse, name, kind, payload_bytes, frames, packets_lost, connections, refused,
                      registrations, registration_failures, drops, peak_queue_bytes, marks, pauses, trims,
                      links)

TWINRAIL_JSON_MEMBERS(Memory::Ranks, first, last, ring_bytes, receive_buffer_bytes)
TWINRAIL_JSON_MEMBERS(Memory, ring_bytes, receive_buffer_bytes, ranks)
TWINRAIL_JSON_MEMBERS(Event, type, rank, peer, rail, at_ns, recovery_ns)
TWINRAIL_JSON_MEMBERS(RankPlacement, rank, host, cores, devices)
TWINRAIL_JSON_MEMBERS(Details::Firing, fault, rank, at_ns)
TWINRAIL_JSON_MEMBERS(Details, firings, flow_links)

static void to_json(Json& json, const JobUse& job) {
  json = {{"name", job.name}, {"elapsed_ns", job.elapsed_ns}, {"messages", job.messages}};
  if (job.latency_ns) json["latency_ns"] = *job.latency_ns;
}

static void from_json(const Json& json, JobUse& job) {
  job = {json.at("name"), json.at("elapsed_ns"), json.at("messages")};
  if (json.contains("latency_ns")) json.at("latency_ns").get_to(job.latency_ns.emplace());
}

static void to_json(Json& json, const FaultUse& fault) {
  json["fired"] = fault.fired;
  if (!fault.hits.empty()) json["hits"] = fault.hits;
}

static void from_json(const Json& json, FaultUse& fault) {
  json.at("fired").get_to(fault.fired);
  if (json.contains("hits")) json.at("hits").get_to(fault.hits);
}

TWINRAIL_JSON_MEMBERS(Connections, accepted, messages, retransmits, faults)

Json document_of(const Result& result) {
  Json json{{"version", format_version},   {"scenario", result.scenario},
            {"backend", result.backend},   {"seed", result.seed},
            {"ranks", result.ranks},       {"outcome", name_of(result.outcome)},
            {"passed", result.passed},     {"elapsed_ns", result.elapsed_ns},
            {"messages", result.messages}, {"goodput_bps", result.goodput_bps}};
  if (result.latency_ns) json["latency_ns"] = *result.latency_ns;
  if (!result.jobs.empty()) json["jobs"] = result.jobs;
  json["rails"] = result.rails;
  json["memory"] = result.memory;
  Json& counters = json["counters"];
  for (const core::CounterInfo& counter : core::counter_table) {
    counters[std::string(counter.name)] = result.counters.*counter.member;
  }
  counters["faults_injected"] = result.faults_injected();
  json["states"] = result.states;
  json["faults"] = result.faults;
  if (result.connections) json["connections"] = *result.connections;
  json["events"] = result.events;
  json["digest"] = result.digest;
  if (!result.answers.empty()) json["answers"] = result.answers;
  if (!result.diagnosis.empty()) json["diagnosis"] = result.diagnosis;
  if (!result.unmet.empty()) json["unmet"] = result.unmet;
  if (!result.placement.empty()) json["placement"] = result.placement;
  if (!result.notes.empty()) json["notes"] = result.notes;
  if (result.details) json["details"] = *result.details;
  return json;
}

namespace {

void gather_numbers(const Json& json, const std::string& path, std::map<std::string, double>& numbers) {
  if (json.is_number()) numbers[path] = json.get<double>();
  // Those would give a table other columns for every run.
  if (!json.is_structured() || path == "memory.ranks") return;
  for (const auto& item : json.items()) {
    const bool is_named = json.is_array() && item.value().contains("name");
    const std::string key = is_named ? item.value().at("name").get<std::string>() : item.key();
    gather_numbers(item.value(), path.empty() ? key : std::string(path).append(".").append(key), numbers);
  }
}

} // namespace

std::string LinkUse::label() const {
  if (from.empty()) return name;
  return cable == 0 ? fmt::format("{} → {}", from, to) : fmt::format("{} → {} (cable {})", from, to, cable);
}

void Memory::add(core::Rank rank, const ReceiveMemory& own) {
  ring_bytes = std::max(ring_bytes, own.ring_bytes);
  receive_buffer_bytes = std::max(receive_buffer_bytes, own.receive_buffer_bytes);
  if (ranks.empty() || static_cast<const ReceiveMemory&>(ranks.back()) != own) ranks.push_back({own, rank});
  ranks.back().last = rank;
}

void Connections::operator+=(const Connections& more) {
  accepted += more.accepted;
  messages += more.messages;
  retransmits += more.retransmits;
  faults.resize(std::max(faults.size(), more.faults.size()));
  for (std::size_t i = 0; i < more.faults.size(); ++i) faults[i].fired += more.faults[i].fired;
}

std::uint64_t Result::faults_injected() const {
  std::uint64_t total = 0;
  for (const FaultUse& fault : faults) total += fault.fired;
  return total;
}

std::uint64_t Result::frames() const {
  std::uint64_t total = 0;
  for (const RailUse& rail : rails) total += rail.frames;
  return total;
}

std::string to_json(const Result& result, int indent) { return text_of(document_of(result), indent); }

Value storable(Value answer) {
  if (const auto* text = std::get_if<std::string>(&answer.variant()))
    return Json::parse(text_of(*text)).get<std::string>();
  const auto* number = std::get_if<double>(&answer.variant());
  if (number == nullptr || std::isfinite(*number)) return answer;
  return std::isnan(*number) ? "nan" : *number > 0 ? "inf" : "-inf";
}

std::string to_json(const Value& answer) { return text_of(answer); }

bool are_equal(const Value& one, const Value& other) { return Json(one) == Json(other); }

std::string to_json(const Checkup& checkup) {
  Json json{{"backend", checkup.backend},
            {"works", checkup.works},
            {"devices", checkup.devices},
            {"warnings", checkup.warnings}};
  if (!checkup.works) json["problem"] = checkup.problem;
  return text_of(json, -1);
}

std::string to_json(const ClauseVerdict& verdict) {
  Json json{{"check", verdict.name}, {"passed", verdict.problem.empty()}};
  if (!verdict.problem.empty()) json["problem"] = verdict.problem;
  return text_of(json);
}

Result result_from_json(const std::string& text) {
  const Json json = Json::parse(text);
  Result result;
  const auto read = [&](std::string_view key, auto& member) {
    if (json.contains(key)) json.at(std::string(key)).get_to(member);
  };
  read("scenario", result.scenario);
  read("backend", result.backend);
  read("seed", result.seed);
  read("ranks", result.ranks);
  const auto* outcome =
      std::find(outcome_names.begin(), outcome_names.end(), json.at("outcome").get<std::string>());
  result.outcome = static_cast<Outcome>(outcome - outcome_names.begin());
  read("passed", result.passed);
  read("elapsed_ns", result.elapsed_ns);
  read("messages", result.messages);
  read("goodput_bps", result.goodput_bps);
  if (json.contains("latency_ns")) read("latency_ns", result.latency_ns.emplace());
  read("jobs", result.jobs);
  read("rails", result.rails);
  read("memory", result.memory);
  for (const core::CounterInfo& counter : core::counter_table) {
    result.counters.*counter.member = json.at("counters").value(std::string(counter.name), std::uint64_t{0});
  }
  read("states", result.states);
  read("faults", result.faults);
  if (json.contains("connections")) read("connections", result.connections.emplace());
  read("events", result.events);
  read("digest", result.digest);
  read("answers", result.answers);
  read("diagnosis", result.diagnosis);
  read("unmet", result.unmet);
  read("placement", result.placement);
  read("notes", result.notes);
  if (json.contains("details")) read("details", result.details.emplace());
  return result;
}

std::optional<Result> parse_result(const std::string& text) {
  try {
    if (Json::parse(text).at("version") != format_version) return std::nullopt;
    Result result = result_from_json(text);
    return result.outcome <= Outcome::violated ? std::optional(std::move(result)) : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::map<std::string, double> numbers_in(const Json& document) {
  std::map<std::string, double> numbers;
  gather_numbers(document, "", numbers);
  return numbers;
}

std::map<std::string, double> numbers_of(const Result& result) { return numbers_in(document_of(result)); }

} // namespace twinrail::reports
