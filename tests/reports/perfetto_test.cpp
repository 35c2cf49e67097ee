#include <nlohmann/json.hpp>

#include <set>

#include "support.hpp"

namespace twinrail::test {
namespace {

using nlohmann::json;

constexpr std::string_view lossy =
    R"({"name": "</script><b>x", "rails": [{"name": "</script><b>x"}, {"name": "other"}],
  "workload": {"pattern": "ring", "size": "100KiB", "count": 10, "compute": "5us", "warmup": 2}, "ranks": 3,
  "faults": [{"action": "drop", "frame": "fragment", "to": 1, "nth": 3}]})";

std::vector<json> of_phase(const json& file, std::string_view phase) {
  std::vector<json> events;
  std::ranges::copy_if(file["traceEvents"], std::back_inserter(events),
                       [&](const json& event) { return event["ph"] == phase; });
  return events;
}

std::int64_t nanoseconds_in(const json& microseconds) {
  return std::llround(1000 * microseconds.get<double>());
}

/// The viewer drops slices that overlap, and flows that have no slice or only one end.
void check_form(const json& file) {
  std::map<json, std::int64_t> track_ends;
  std::set<std::pair<json, json>> slices;
  std::uint64_t mistakes = 0;
  for (const json& slice : of_phase(file, "X")) {
    const std::int64_t start = nanoseconds_in(slice["ts"]);
    mistakes += start < std::exchange(track_ends[slice["tid"]], start + nanoseconds_in(slice["dur"])) ? 1 : 0;
    slices.emplace(slice["tid"], slice["ts"]);
  }
  std::map<json, json> starts;
  for (const json& start : of_phase(file, "s")) starts[start["id"]] = start;
  for (const json& end : of_phase(file, "f")) {
    const json start = starts.extract(starts.find(end["id"])).mapped();
    mistakes += slices.contains({start["tid"], start["ts"]}) && slices.contains({end["tid"], end["ts"]}) &&
                        start["ts"] <= end["ts"]
                    ? 0
                    : 1;
  }
  CHECK(mistakes == 0);
  CHECK(starts.empty());
}

std::ptrdiff_t count_where(const std::vector<json>& events, const char* key, std::string_view part) {
  return std::ranges::count_if(
      events, [&](const json& event) { return event[key].dump().find(part) != std::string::npos; });
}

} // namespace

TEST_CASE("perfetto: a run has tracks, flows and counters, and its trace gives the same") {
  for (const std::string backend : {"sim", "shm"}) {
    const Scratch scratch;
    REQUIRE(Invocation({"run", scratch.write("s.json", lossy), "--backend", backend, "--record",
                        scratch / "trace", "--perfetto", scratch / "a.json"})
                .status == 0);
    REQUIRE(Invocation({"trace", scratch / "trace", "--perfetto", scratch / "b.json"}).status == 0);
    CHECK(read_file(scratch / "a.json") == read_file(scratch / "b.json"));

    const json file = json::parse(read_file(scratch / "a.json"));
    check_form(file);
    CHECK(file["otherData"]["scenario"] == "</script><b>x");
    CHECK(count_where(of_phase(file, "M"), "args", R"("rail </script><b>x")") == 3);
    CHECK(count_where(of_phase(file, "f"), "cat", "message") == 30);
    CHECK(count_where(of_phase(file, "X"), "name", "compute") == 30);
    CHECK(count_where(of_phase(file, "X"), "name", "fragment to 1, lost") == 1);
    CHECK(count_where(of_phase(file, "i"), "name", "drop") == 1);
    CHECK(count_where(of_phase(file, "C"), "name", "credits in use") > 0);
  }
}

TEST_CASE("perfetto: a window keeps its part, and no other file is replaced") {
  const Scratch scratch;
  const std::string scenario = scratch.write("s.json", lossy);
  const auto into = [&](const std::string& file, const std::string& from) {
    return Invocation({"run", scenario, "--perfetto", file, "--from", from, "--until", "80us"});
  };
  REQUIRE(into(scratch / "a.json", "40us").status == 0);
  const json file = json::parse(read_file(scratch / "a.json"));
  check_form(file);
  REQUIRE(of_phase(file, "X").size() > 10);
  for (const json& event : file["traceEvents"])
    CHECK((event["ph"] == "M" || (event["ts"] >= 40 && event["ts"] <= 80.1)));

  CHECK(into(scratch / "a.json", "90us").status == 2);
  CHECK(into(scenario, "0").err == Containing{"which is no timeline"});
  CHECK(read_file(scenario) == lossy);
}

} // namespace twinrail::test
