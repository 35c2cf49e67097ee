// What each release has written, as `store` keeps it, still opens.

#include <nlohmann/json.hpp>

#include <sstream>

#include "support.hpp"
#include "twinrail/version.hpp"

namespace twinrail::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

json json_in(const fs::path& file) { return json::parse(read_file(file)); }

/// Gives `check` a copy of each release's folder, since commands write into it.
void for_each_release(const std::function<void(const fs::path&)>& check) {
  for (const std::string version : {"0.1.0", "0.2.0"}) {
    INFO(version);
    const Scratch scratch;
    fs::copy(source_path("tests/versions") / version, scratch / version, fs::copy_options::recursive);
    check(scratch / version);
  }
}

json result_of(Settings command) {
  command.emplace_back("--json");
  const Invocation done(command);
  REQUIRE_MESSAGE(done.status == 0, done.out, done.err);
  return json::parse(done.out);
}

/// The mean of each number at each point of a sweep, by its column's name.
json means_in(const json& sweep) {
  json means;
  for (const json& point : sweep["points"]) {
    for (std::size_t column = 0; column < sweep["columns"].size(); ++column)
      means[sweep["columns"][column].get<std::string>()].push_back(point["mean"][column]);
  }
  return means;
}

} // namespace

TEST_CASE("releases: a scenario, typed or resolved, delivers the same, and its result has every key") {
  for_each_release([](const fs::path& folder) {
    const json stored = json_in(folder / "run/result.json");
    const json stored_values = stored.flatten();
    for (const char* scenario : {"failover.json", "run/scenario.json"}) {
      const json today = result_of({"run", folder / scenario});
      CHECK(today["digest"] == stored["digest"]);
      CHECK(today["messages"] == stored["messages"]);
      for (const auto& value : stored_values.items())
        CHECK_MESSAGE(today.contains(json::json_pointer(value.key())), value.key());
    }
  });
}

TEST_CASE("releases: a profile predicts the same time") {
  for_each_release([](const fs::path& folder) {
    const double stored = json_in(folder / "profiled/result.json")["elapsed_ns"];
    for (const char* scenario : {"pingpong.json", "profiled/scenario.json"}) {
      const double today = result_of({"run", folder / scenario})["elapsed_ns"];
      CHECK(today == doctest::Approx(stored).epsilon(0.01));
    }
  });
}

TEST_CASE("releases: each result draws its report, and its trace replays") {
  for_each_release([](const fs::path& folder) {
    for (const std::string kind : {"run", "real", "compare", "explore", "tune"}) {
      if (kind == "tune" && folder.filename() == "0.1.0") continue;
      INFO(kind);
      const std::string result = read_file(folder / kind / "result.json");
      const Invocation report({"report", folder / kind});
      CHECK_MESSAGE(report.status == 0, report.err);
      CHECK(read_file(folder / kind / "result.json") == result);
      // The page has a remark for each part that could not be read.
      const bool is_whole = read_file(folder / kind / "report.html") == Containing{R"("remarks":[])"};
      CHECK(is_whole);
    }
    for (const char* trace : {"run/run.trace", "real/run.trace", "explore/failure.trace"})
      CHECK_MESSAGE(Invocation({"replay", folder / trace}).status == 0, trace);
    CHECK(Invocation({"run", folder / "explore/failure.json"}).status == 1);

    const json compared = result_of({"compare", folder / "pingpong.json", "--against", folder / "real"});
    CHECK(compared["real"]["elapsed_ns"] == json_in(folder / "real/result.json")["elapsed_ns"]);
  });
}

TEST_CASE("releases: a sweep's shards merge to the same means, and take no runs of another version") {
  for_each_release([](const fs::path& folder) {
    const fs::path sweep = folder / "sweep";
    const json stored = means_in(json_in(sweep / "result.json"));
    REQUIRE(stored["elapsed_ns"].size() == 2);
    const json merged = means_in(result_of({"report", sweep, "--out", folder / "merged"}));
    for (const auto& column : stored.items()) CHECK(merged.at(column.key()) == column.value());

    const std::string rows = read_file(sweep / "results.csv");
    const Invocation again({"sweep", folder / "failover.json", "--vary", "workload.size=256KiB,1MiB",
                            "--seeds", "2", "--out", sweep});
    const std::string version = folder.filename();
    CHECK(again.status == (version == TWINRAIL_VERSION ? 0 : 2));
    if (version != TWINRAIL_VERSION) CHECK(again.err == Containing{"holds runs of twinrail " + version});
    CHECK(read_file(sweep / "results.csv") == rows);
  });
}

TEST_CASE("releases: each command still has each flag") {
  for_each_release([](const fs::path& folder) {
    std::istringstream lines(read_file(folder / "flags.txt"));
    int flags = 0;
    for (std::string command, flag; lines >> command >> flag; ++flags)
      CHECK(Invocation({command, "--help"}).out == Containing{flag + " "});
    CHECK(flags > 70);
  });
}

} // namespace twinrail::test
