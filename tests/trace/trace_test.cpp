#include <pugixml.hpp>

#include "reports/junit.hpp"
#include "runtime/recording/stored_trace.hpp"
#include "runtime/recording/trace_file.hpp"
#include "studies/replay/replay.hpp"
#include "support.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::test {
namespace {

using namespace trace;
using namespace reports::listing;

/// Recorded on shm from tests/regression/lost-fragment.json. It is never renewed.
std::filesystem::path version_1() { return source_path("tests/trace/format_1/lost-fragment.trace"); }

std::vector<std::string> lines_of(const std::filesystem::path& file, const Filter& filter,
                                  bool as_json = false) {
  std::vector<std::string> lines;
  studies::list_events(file, filter, as_json,
                       [&](const std::string& line) { return lines.push_back(line), true; });
  return lines;
}

/// What replay says of a file with these contents, which must not pass in any mode.
std::string complaint_about(const Scratch& scratch, const std::string& contents) {
  const auto file = scratch.write("spoilt.trace", contents);
  std::string said;
  for (const auto mode : {studies::ReplayMode::outcome, studies::ReplayMode::exact}) {
    try {
      const Replay replay = studies::replay(file, mode);
      REQUIRE_FALSE(replay.passed());
      said = summarize(replay);
    } catch (const InputError& error) {
      said = error.what();
    }
  }
  return said;
}

} // namespace

TEST_CASE("a trace of format version 1 opens, whole") {
  REQUIRE(read_file(version_1()).starts_with("twinrail trace 1\n"));
  std::string listing;
  for (const std::string& line : lines_of(version_1(), {.kinds = kind_names()}, true)) listing += line + "\n";
  CHECK(listing == read_file(source_path("tests/trace/format_1/lost-fragment.jsonl")));
  CHECK(studies::replay(version_1(), studies::ReplayMode::outcome).passed());
}

TEST_CASE("each trace of format version 1 lists, draws its report, and passes replay by its outcome") {
  const Scratch scratch;
  const auto files = studies::traces_in(source_path("tests/trace/format_1"));
  REQUIRE(files.size() == 25);
  for (const auto& file : files) {
    INFO(file.string());
    REQUIRE(read_file(file).starts_with("twinrail trace 1\n"));
    const Replay replay = studies::replay(file, studies::ReplayMode::exact);
    CHECK(replay.verdict == Replay::Verdict::outcome_holds);
    CHECK(summarize(replay) == Containing{"recorded with revision 1 of the protocol"});
    const auto lines = lines_of(file, {.kinds = kind_names()});
    CHECK(lines.size() == replay.events);
    CHECK(std::count(lines.begin(), lines.end(), Containing{"malformed"}) == 0);
    scratch.write("run.trace", read_file(file));
    scratch.write("result.json", Trace(runtime::open_trace(file)).ending()->result);
    const Invocation report({"report", scratch / ""});
    CHECK(report.status == 0);
    CHECK((report.out == Containing{"time spent"} || replay.recorded_outcome != Outcome::completed));
    CHECK(read_file(scratch / "report.html") == Containing{replay.scenario});
  }
}

TEST_CASE("--update records a trace of an older revision afresh") {
  const Scratch scratch;
  const auto file = scratch.write("old.trace", read_file(version_1()));
  CHECK(studies::replay(file, studies::ReplayMode::update).verdict == Replay::Verdict::updated);
  check_replays(file);
}

TEST_CASE("no truncation and no flipped bit of a trace passes") {
  const Scratch scratch;
  record(source_path("tests/regression/lost-ack.json"), scratch / "a.trace", {}, Backend::shm);
  const std::string whole = read_file(scratch / "a.trace");
  for (std::size_t at = 0; at < whole.size(); at += at < 64 ? 1 : 7) {
    INFO(at);
    const std::string said = complaint_about(scratch, whole.substr(0, at));
    CHECK(said == Containing{at < 15 ? "does not begin as a trace" : at < 17 ? "first line" : "cut short"});
    std::string spoilt = whole;
    spoilt[at] = static_cast<char>(spoilt[at] ^ 1 << at % 8);
    CHECK(complaint_about(scratch, spoilt) == Containing{"spoilt.trace: this is no usable trace"});
  }
}

TEST_CASE("a trace that is newer, has lost a block or has been taken for text says so") {
  const Scratch scratch;
  record(source_path("scenarios/examples/farm.json"), scratch / "a.trace");
  const std::string whole = read_file(scratch / "a.trace");
  const std::string body = whole.substr(whole.find('\n') + 1);
  CHECK(complaint_about(scratch, "twinrail trace 3\n" + body) ==
        Containing{"format version 3, and this twinrail reads up to 2; upgrade"});
  CHECK(complaint_about(scratch, "twinrail trace 1\r\n" + body) == Containing{"line ends have been changed"});
  CHECK(complaint_about(scratch, whole + "x") == Containing{"the file goes on"});

  std::vector<std::string> blocks;
  for (std::size_t at = 0; at < body.size(); at += blocks.back().size()) {
    BlockHead head;
    std::memcpy(static_cast<void*>(&head), &body[at], sizeof(head));
    blocks.push_back(body.substr(at, sizeof(head) + head.size));
  }
  REQUIRE(blocks.size() > 5);
  for (std::size_t missing = 1; missing + 1 < blocks.size(); ++missing) {
    std::string rest = "twinrail trace 2\n";
    for (std::size_t i = 0; i < blocks.size(); ++i) rest += i != missing ? blocks[i] : "";
    CHECK(complaint_about(scratch, rest) == Containing{"it is damaged"});
  }
}

TEST_CASE("the part of a block that a killed process has left is passed over, in a file and in a spool") {
  const Scratch scratch;
  record(source_path("tests/regression/lost-ack.json"), scratch / "a.trace");
  const std::string whole = read_file(scratch / "a.trace");
  BlockHead opening;
  const std::size_t first = whole.find('\n') + 1;
  whole.copy(reinterpret_cast<char*>(&opening), sizeof(opening), first);
  const std::size_t second = first + sizeof(opening) + opening.size;

  // The longer block would reach past the end of the file.
  for (const std::size_t size : {100, 100'000}) {
    std::string noise;
    for (std::uint64_t i = 0; i < size; ++i) noise += static_cast<char>(core::mix(i));
    const std::string block(Compressor().block({.type = BlockHead::Type::events}, core::bytes_in(noise)));
    for (const std::size_t torn : {1, 23, 24, 25, 99}) {
      INFO(torn, " bytes of ", size);
      const auto file = scratch.write("torn.trace", std::string(whole).insert(second, block, 0, torn));
      check_replays(file);

      runtime::TraceFile spool;
      spool.append(block + block.substr(0, torn));
      runtime::TraceStream(spool, 0).close();
      const std::string taken = spool.take_spooled();
      BlockHead last;
      taken.copy(reinterpret_cast<char*>(&last), sizeof(last), block.size());
      CHECK(last.crc == last.right_crc());
      CHECK(last.type == BlockHead::Type::last_events);
    }
  }
}

TEST_CASE("events are filtered by rank, kind and time") {
  const Scratch scratch;
  const auto file = scratch / "a.trace";
  record(source_path("scenarios/examples/pingpong.json"), file);
  CHECK(lines_of(file, {.ranks = {1}, .kinds = {"send"}}).size() == 1100);
  CHECK(lines_of(file, {.kinds = {"send"}, .from = core::Time()}).size() == 2000);
  const auto lines = lines_of(
      file, {.kinds = {"eager"}, .from = std::chrono::microseconds(1), .until = std::chrono::microseconds(2)},
      true);
  REQUIRE(lines.size() == 2);
  CHECK(
      lines[0] ==
      Containing{
          R"({"at_ns":1004.16,"rank":1,"kind":"arrive","frame":"eager","rail":"net","peer":0,"size":8,"number":100,)"});
  CHECK(lines[1] == Containing{R"("message":"1:0:100"})"});
}

TEST_CASE("a message's story runs from its post to its completion, and has nothing of its neighbours") {
  const Scratch scratch;
  const auto file = scratch / "a.trace";
  // A cut window would shrink whichever fragments had not left yet, and on shm that depends on timing.
  const Settings three_messages{"protocol.congestion_control=none",
                                "workload.script.0.0.op=isend",
                                "workload.script.0.0.repeat=3",
                                "workload.script.1.0.op=irecv",
                                "workload.script.1.0.repeat=3",
                                "faults.0.nth=5",
                                "expect=null"};
  for (const Backend backend : both_backends) {
    record(source_path("tests/regression/lost-fragment.json"), file, three_messages, backend);
    const auto count = [&](core::Sequence ordinal, core::Rank rank, const char* kind) {
      return lines_of(file, {.ranks = {rank}, .kinds = {kind}, .message = MessageName{0, 1, ordinal}}).size();
    };
    std::size_t fragments_sent = 0;
    for (const core::Sequence ordinal : {0, 1, 2}) {
      CHECK(std::array{count(ordinal, 0, "send"), count(ordinal, 1, "receive"), count(ordinal, 0, "complete"),
                       count(ordinal, 1, "complete"), count(ordinal, 0, "clear_to_send") > 0 ? 1UL : 0UL} ==
            std::array{1UL, 1UL, 1UL, 1UL, 1UL});
      // A neighbour's fragment is there too if it acked the clear-to-send.
      const auto arrived =
          lines_of(file, {.ranks = {1}, .kinds = {"fragment"}, .message = MessageName{0, 1, ordinal}});
      CHECK(std::count(arrived.begin(), arrived.end(),
                       Containing{"message=0:1:" + std::to_string(ordinal)}) == 3);
      // With other timing, its acks may all ride on credits or on a neighbour's clear-to-send.
      if (backend == Backend::sim) CHECK(count(ordinal, 0, "ack") >= 1);
      fragments_sent += count(ordinal, 0, "fragment");
    }
    CHECK(fragments_sent == 3 * 3 + 1);
  }
}

TEST_CASE("a story believes no damaged header, and shows the receive that is still waiting") {
  const Scratch scratch;
  const auto file = scratch / "a.trace";
  record(
      source_path("tests/regression/lost-ack.json"), file,
      {R"(faults=[{"action": "corrupt", "part": "header", "to": 1, "probability": 1}])", "time_limit=1ms"});
  REQUIRE_FALSE(lines_of(file, {.ranks = {1}, .kinds = {"eager"}}).empty());
  const auto story = lines_of(file, {.ranks = {1}, .message = MessageName{0, 1, 0}});
  REQUIRE(story.size() == 1);
  CHECK(story[0].ends_with("receive   request=0 peer=0 tag=0 size=100"));
}

TEST_CASE("a message's name reads back") {
  for (const char* text : {"0:1:5", "3:2:4000000000:7", "0:1:0:0:9"})
    CHECK(MessageName::parse(text)->text() == text);
  for (const char* text : {"", "5", "0:1", "0:1:", "0:1:x", "0:1:2:65536", "0:1:2:3:4:5", "-1:0:0"})
    CHECK_FALSE(MessageName::parse(text).has_value());
}

TEST_CASE("whatever a name holds, it is text in a JUnit report") {
  using State = reports::TestCase::State;
  const std::vector<reports::TestCase> cases{
      {"</script><b>x & \"µ\"", State::failed, 1.5, "first ]]>\nsecond \x1b\xff"},
      {"b", State::error},
      {"c", State::passed}};
  pugi::xml_document document;
  REQUIRE(document.load_string(to_junit("run", cases).c_str()));
  const pugi::xml_node suite = document.child("testsuites").child("testsuite");
  CHECK(std::array{suite.attribute("tests").as_int(), suite.attribute("failures").as_int(),
                   suite.attribute("errors").as_int()} == std::array{3, 1, 1});
  const pugi::xml_node first = suite.child("testcase");
  CHECK(first.attribute("name").value() == cases[0].name);
  CHECK(first.child("failure").attribute("message").value() == std::string("first ]]>"));
  CHECK(first.child("failure").text().get() == std::string("first ]]>\nsecond ?\uFFFD"));
}

} // namespace twinrail::test
