#include <fmt/core.h>

#include <regex>

#include "studies/replay/replay.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

/// A scenario whose workload is this text.
class FileCase {
public:
  explicit FileCase(std::string_view text, std::string_view name = "app.txt")
      : file_(scratch.write("case.json", fmt::format(R"({{"workload": {{"file": "{}"}}}})", name))) {
    scratch.write(name, text);
  }

  Result run(const Settings& settings = {}, Backend backend = Backend::sim) const {
    return run_file(file_, settings, backend);
  }
  scenarios::Scenario load(const Settings& settings = {}) const {
    return scenarios::load_scenario(file_, {.settings = settings});
  }
  std::string complaint(const Settings& settings = {}) const {
    return complaint_of([&] { load(settings); });
  }

  /// Returns the simulated result.
  Result check_on_both_backends() const {
    Result simulated = passing(run());
    CHECK(passing(run({}, Backend::shm)).digest == simulated.digest);
    CHECK(demand_of(load().workload, simulated.ranks).messages == simulated.messages.delivered);
    return simulated;
  }

  Scratch scratch;

private:
  std::filesystem::path file_;
};

/// L = 2500, o = 1500, g = 1000 and G = 6, in nanoseconds.
Settings loggp(std::string_view gap = "1000ns") {
  return {
      fmt::format(
          R"(rails=[{{"latency": "2500ns", "bandwidth": "{}B/s", "send_overhead": "1500ns", "receive_overhead": "1500ns", "gap": "{}"}}])",
          1e9 / 6, gap),
      "protocol.reliability=false", "protocol.eager_limit=1MiB"};
}

std::string dissemination(int ranks) {
  std::string text = fmt::format("num_ranks {}\n", ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    text += fmt::format("rank {} {{\n", rank);
    for (int step = 1; step < ranks; step *= 2) {
      text += fmt::format("s{0}: send 1b to {1}\nr{0}: recv 1b from {2}\n", step, (rank + step) % ranks,
                          (rank + ranks - step) % ranks);
      if (step > 1) text += fmt::format("s{} requires r{}\n", step, step / 2);
    }
    text += "}\n";
  }
  return text;
}

std::string burst(int count, int size) {
  std::string sends;
  std::string receives;
  for (int i = 0; i < count; ++i) {
    sends += fmt::format("send {}b to 1\n", size);
    receives += fmt::format("recv {}b from 0\n", size);
  }
  return fmt::format("num_ranks 2\nrank 0 {{\n{}}}\nrank 1 {{\n{}}}\n", sends, receives);
}

/// The line for each of so many ranks.
std::string for_all(int ranks, std::string_view action) {
  std::string text;
  for (int rank = 0; rank < ranks; ++rank) text += fmt::format("{} {}\n", rank, action);
  return text;
}

constexpr std::string_view exchange_trace =
    "0 init\n0 send 1 0 1e3\n0 recv 1 1 2000\n1 init\n1 recv 0 0 1000\n1 isend 0 1 2e3\n";

} // namespace

TEST_CASE("goal: a dissemination barrier takes what LogGP says") {
  const FileCase barrier(dissemination(16));
  barrier.check_on_both_backends();
  // Four rounds of o + L + o, and the header's 44 bytes that LogGP does not have.
  CHECK(barrier.run(loggp()).elapsed_ns == doctest::Approx(4 * (5500 + 45 * 6)).epsilon(0.001));
  CHECK(barrier.run(loggp()).elapsed_ns == doctest::Approx(22000).epsilon(0.1));
}

TEST_CASE("goal: large messages pay LogGP's gap and its cost for each byte") {
  const auto takes = [](int count, int size, std::string_view gap) {
    return static_cast<double>(passing(FileCase(burst(count, size)).run(loggp(gap))).elapsed_ns);
  };
  constexpr double ends = 1500 + 2500 + 1500;
  CHECK(takes(1, 500'000, "1000ns") == doctest::Approx(ends + 499'999 * 6).epsilon(0.001));
  // Each message holds the next back by the gap or by its bytes, whichever is longer. LogGP adds the two.
  CHECK(takes(8, 100'000, "1000ns") == doctest::Approx(ends + 8 * 99'999 * 6 + 7 * 1000).epsilon(0.002));
  CHECK(takes(8, 100'000, "1ms") == doctest::Approx(ends + 99'999 * 6 + 7 * 1e6).epsilon(0.001));
  CHECK(takes(8, 1, "5000ns") == doctest::Approx(ends + 7 * 5000).epsilon(0.01));
}

TEST_CASE("goal: it is a graph, whatever the order of its lines") {
  const auto takes = [](std::string_view lines) {
    return passing(FileCase(fmt::format("num_ranks 2\nrank 1{{ recv 8b from -1 tag -1 }}\nrank 0{{\n{}\n}}",
                                        lines))
                       .run())
               .elapsed_ns /
           1000;
  };
  CHECK(takes("a: calc 50000\nb: send 8b to 1 tag 3") == 50);
  CHECK(takes("b requires a\nb: send 8b to 1\na: calc 50000") == 51);
  CHECK(takes("b irequires a\nb: send 8b to 1\na: calc 50000 cpu 1") == 50);
  CHECK(takes("b requires a\nb: send 8b to 1 nic 1\na: calc 50000 cpu 1") == 51);
  CHECK(takes("calc 30000\ncalc 30000\nsend 8b to 1") == 60);
  CHECK(takes("calc 30000 /* beside\n the next */\ncalc 30000 cpu 2 // too\nsend 8b to 1") == 30);
  CHECK(takes("calc 30000 cpu 2\ncalc 30000 cpu 2\nsend 8b to 1") == 60);
  CHECK(takes("a: calc 10000 cpu 1\nb: calc 40000 cpu 1\nb requires a\ncalc 50000\nsend 8b to 1") == 50);
  CHECK(takes("a: calc 50000\nb: calc 40000 cpu 1\nb irequires a\nsend 8b to 1") == 50);

  // Matching does not look at sizes.
  CHECK(FileCase("num_ranks 2\nrank 0 { send 99999b to 1 }\nrank 1 { recv 1b from 0 }")
            .check_on_both_backends()
            .messages.bytes == 99999);
}

TEST_CASE("goal: a chain needs the memory of one link") {
  std::string text = "num_ranks 1\nrank 0 {\n";
  for (int i = 1; i <= 100; ++i) {
    text += fmt::format("s{0}: send 1000b to 0\nr{0}: recv 1000b from 0\n", i);
    if (i > 1) text += fmt::format("s{0} requires s{1}\nr{0} requires r{1}\n", i, i - 1);
  }
  CHECK(demand_of(FileCase(text + "}").load().workload, 1).buffer_bytes == 2000);
}

TEST_CASE("goal: a stall names its line, and what has no effect is said") {
  const FileCase stuck("num_ranks 3\nrank 0 {\nrecv 8b from 1\n}\nrank 1 {\n}");
  CHECK(diagnosis_of(stuck.run()) == Containing{"app.txt:3)."});
  CHECK(stuck.load().notes.at(0) == Containing{"no block for rank 2"});
  CHECK(stuck.load({"workload.flop_rate=1e9"}).notes.at(1) == Containing{"flop_rate has no effect"});
  CHECK(stuck.complaint({R"(stragglers=[{"delay": "1ms"}])"}) == Containing{"no computation to lengthen"});
}

TEST_CASE("smpi: what smpirun writes runs, or is refused for its real cause") {
  const Scratch scratch;
  const auto with = [&](std::string_view lines) {
    scratch.write("traces/t_files/0.txt", lines);
    scratch.write("traces/t_files/1.txt", "1 sleep 0.001\n1 recv 0 1 10 0\n");
    scratch.write("traces/t", "traces/t_files/0.txt\n/elsewhere/t_files/1.txt\n");
    return scratch.write("s.json", R"({"workload": {"file": "traces/t"}})");
  };
  CHECK(passing(run_file(with("0 send -333 5 10 0\n0 send 1 1 10 0\n0 sleep 0.001"))).elapsed_ns < 1'100'000);
  CHECK(passing(run_file(with("0 Ssend 1 1 10 0\n0 sleep 0.001"))).elapsed_ns > 2'000'000);
  for (const char* line :
       {"0 Startall", "0 ibcast 3 0 1", "0 Win_fence", "0 IO - read 8", "0 allgatherv 3 3"})
    CHECK(complaint_of([&] { run_file(with(line)); }) == Containing{"run the program itself"});
  CHECK(complaint_of([&] { run_file(with("0 bcast 1 0 -1")); }) == Containing{"derived datatype"});
}

TEST_CASE("goal: tags and wildcards are read as LogGOPSim reads them") {
  const auto exchange = [](std::string_view send, std::string_view receive) {
    return FileCase(fmt::format("num_ranks 2\nrank 0 {{\nl1: send{}\n}}\nrank 1 {{\nl1: recv 8b from {}\n}}",
                                send, receive));
  };
  for (const char* receive : {"0 tag 3000001100 cpu 1 nic 0", "0 tag -1", "4294967295 tag 4294967295",
                              "18446744073709551615 tag 18446744073709551615", "0 tag 7294968396"}) {
    INFO(receive);
    CHECK(exchange(" 1024b to 1 tag 3000001100", receive).check_on_both_backends().messages.bytes == 1024);
  }
  CHECK(exchange(" 8b to 1 tag 3000001100", "0 tag 852517452").run().outcome == Outcome::stalled);
  CHECK(passing(exchange("9bto1tag5cpu0nic1", "0 tag 5").run()).notes.at(0) ==
        Containing{"line 3 of the workload's file, nic is ignored"});
  CHECK(FileCase("num_ranks 1\nrank 0 {\na: calc 1\na: calc 2\n}").load().notes.at(0) ==
        Containing{"a label is used again"});
}

TEST_CASE("goal: a schedule that needs LogGOPSim's eager limit says so when it stalls") {
  const FileCase crossed("num_ranks 2\nrank 0 {\ns: send 20000b to 1\nr: recv 1b from 1\nr requires s\n}\n"
                         "rank 1 {\ns: send 20000b to 0\nr: recv 1b from 0\nr requires s\n}");
  CHECK(diagnosis_of(crossed.run()) ==
        Containing{"app.txt:3 waits for its receive here, but not in LogGOPSim"});
  passing(crossed.run({"protocol.eager_limit=65535"}));
}

TEST_CASE("smpi: each send mode ends when MPI says") {
  const auto sender_is_free_at_ms = [](std::string_view send) {
    return passing(
               FileCase(fmt::format("0 {}\n0 waitall 1\n0 sleep 0.01\n1 sleep 0.002\n1 recv 0 1 1e6 6", send))
                   .run())
                   .elapsed_ns /
               1'000'000 -
           10;
  };
  CHECK(sender_is_free_at_ms("isend 1 1 8") == 0);
  CHECK(sender_is_free_at_ms("ISsend 1 1 8") == 2);
  CHECK(sender_is_free_at_ms("isend 1 1 1e6") == 2);
  CHECK(sender_is_free_at_ms("bsend 1 1 1e6") == 0);
  CHECK(sender_is_free_at_ms("ibsend 1 1 1e6") == 0);
  CHECK(FileCase("0 Start 1 7 40 1\n0 wait 0 1 7\n1 Start 1 7 40 1\n1 wait 0 1 7")
            .check_on_both_backends()
            .messages.bytes == 40);
}

TEST_CASE("smpi: a wait for some of the open requests leaves the others open") {
  // The first receive can end only after the reply.
  for (const char* wait : {"waitall 1", "waitAny 2"}) {
    const Result result =
        FileCase(
            fmt::format(
                "0 irecv 1 9 8\n0 irecv 1 1 8\n0 {}\n0 sleep 0.001\n0 send 1 2 8\n0 waitAny 2\n0 waitAny 2\n"
                "1 sleep 0.001\n1 send 0 1 8\n1 recv 0 2 8\n1 send 0 9 8",
                wait))
            .check_on_both_backends();
    CHECK(result.elapsed_ns / 1'000'000 == 2);
    CHECK(result.notes.at(0) == Containing{"app.txt:3: the trace does not say which requests"});
  }
}

TEST_CASE("smpi: a wait is not paired with a request that an earlier waitAny has taken") {
  const Result result =
      passing(FileCase("0 irecv 1 1 8\n0 waitAny 1\n0 irecv 1 1 8\n0 wait 1 0 1\n0 sleep 0.001\n"
                       "1 send 0 1 8\n1 sleep 0.001\n1 send 0 1 8")
                  .run());
  CHECK(result.elapsed_ns / 1'000'000 == 2);
}

TEST_CASE("smpi: collectives are read as SMPI writes them, without a receive count of zero") {
  const auto bytes_of = [](std::string_view lines) { return passing(FileCase(lines).run()).messages.bytes; };
  CHECK(bytes_of("0 gather 3 1 1 1\n1 gather 3 3 1 1 1") == 12);
  CHECK(bytes_of("0 gather 0 3 0 1 1\n1 gather 3 0 1 -1") == 12);
  CHECK(bytes_of("0 scatter 3 3 0 1 1\n1 scatter 0 3 0 -1 1") == 12);
  CHECK(bytes_of(for_all(2, "scatter 0 1 1 1") + for_all(2, "gather 0 1 1 1") +
                 for_all(2, "allgather 0 1 1") + for_all(2, "alltoall 0 1 1")) == 0);
  // By hand, it is the last type that is left out.
  CHECK(bytes_of(for_all(2, "gather 1 1 0 6")) == 1);
  for (const auto& [type, size] : {std::pair(26, 16), {32, 16}, {50, 32}, {57, 1}, {59, 8}})
    CHECK(bytes_of(for_all(2, fmt::format("bcast 10 0 {}", type))) == 10 * size);
  CHECK(FileCase(for_all(2, "barrier")).load().notes.at(0) ==
        Containing{"sub-communicators, run the program itself"});
}

TEST_CASE("smpi: a stall at a receive from -333 says what else that may mean") {
  const auto with_source = [](int source) {
    return FileCase(
               fmt::format("0 irecv {} 1 10 0\n0 isend 1 1 10 0\n0 waitall 2\n1 irecv 0 1 10 0\n1 waitall 2",
                           source))
        .run();
  };
  CHECK(diagnosis_of(with_source(-333)) ==
        Containing{"app.txt:1: SMPI writes -333 for both MPI_PROC_NULL and any source"});
  CHECK(passing(with_source(-666)).messages.delivered == 1);
}

TEST_CASE("goal: a mistake is named with its line") {
  const auto about = [](std::string_view lines) {
    return FileCase(fmt::format("num_ranks 2\nrank 0 {{\n{}", lines), "a.goal").complaint();
  };
  CHECK(about("put 8b to 1\n}") == Containing{"a.goal:3: put belongs to LogGOPSim2"});
  CHECK(about("sned 8b to 1\n}") == Containing{"a.goal:3: expected send, recv, calc or a dependency"});
  CHECK(about("send 8b to 2\n}") == Containing{"a.goal:3: \"2\" is out of range for a rank; use 0 to 1"});
  CHECK(about("send 8 to 1\n}") == Containing{"a.goal:3: expected \"b\""});
  CHECK(about("send 8b to 1 tag -1\n}") == Containing{"a.goal:3: \"-1\" is the wildcard tag"});
  CHECK(about("calc 1.5\n}") == Containing{"is a fraction"});
  CHECK(about("calc 1 soon\n}") == Containing{"expected the end of the line, not \"soon\""});
  CHECK(about("a: calc 1\n\na requires b\n}") ==
        Containing{"a.goal:5: no operation of this rank has the label \"b\""});
  CHECK(about("x: calc 1\na: calc 1\nx requires a\na irequires a\n}") ==
        Containing{"a.goal:4: this operation requires itself"});
  CHECK(about("calc 1\n") == Containing{"a.goal:2: this rank has no closing }"});
  CHECK(about("}\nrank 0 {}") == Containing{"a.goal:4: rank 0 begins on line 2 too"});
  CHECK(about("} /* and\nso on") == Containing{"a.goal:3: this comment has no end"});
  CHECK(FileCase(std::string("\1\0\2", 3), "a.bin").complaint() == Containing{".bin form is not supported"});
  CHECK(FileCase(burst(1, 1)).complaint({"ranks=3"}) == Containing{"the workload's file has 2 ranks"});
}

TEST_CASE("smpi: every collective moves the bytes that it should") {
  struct Case {
    std::string_view line;
    std::uint64_t messages;
    std::uint64_t bytes;
  };
  for (const Case& each : {Case{"barrier", 15, 0},
                           {"bcast 100", 4, 400},
                           {"bcast 100 3 1", 4, 1600},
                           {"reduce 100 0 2 0", 4, 3200},
                           {"allreduce 1e2 0", 10, 1000},
                           {"scan 10 0 3", 8, 160},
                           {"exscan 10 0", 8, 80},
                           {"gather 10 10 4", 4, 40},
                           {"scatter 10 20 1 1 3", 4, 160},
                           {"allgather 7 7", 20, 140},
                           {"alltoall 3 3 0 0", 20, 480},
                           {"gatherv 5 5 5 5 5 5 2 2 2", 4, 20},
                           {"scatterv 5 5 5 5 5 5 0 6 6", 4, 20},
                           {"allgatherv 0 1 2 3 4 5", 20, 60},
                           {"allgatherv 0 1 2 3 4 5 1 1 0 1 3 6 10", 20, 240},
                           {"alltoallv 10 2 2 2 2 2 10 2 2 2 2 2", 20, 40},
                           {"reducescatter 1 2 3 4 5 0 2", 20, 60}}) {
    INFO(std::string(each.line));
    const Result result = FileCase(for_all(5, "init") + for_all(5, each.line) + for_all(5, "finalize"))
                              .check_on_both_backends();
    CHECK(result.messages.delivered == each.messages);
    CHECK(result.messages.bytes == each.bytes);
  }
}

TEST_CASE("smpi: requests, wildcards and types") {
  // A collective and a wait leave other requests open, and the last one needs no wait.
  const Result typed = FileCase("0 init x\n0 irecv 1 2 0\n0 isend 1 1 10\n0 barrier\n0 wait 0 1 1\n"
                                "1 barrier\n1 recv -555 -444 20 1\n1 send -666 0 1\n1 isend 0 2 3 3\n")
                           .check_on_both_backends();
  CHECK(typed.messages.bytes == 86);
  CHECK(FileCase("0 sendRecv 3 1 4 1 1 1\n1 sendRecv 4 0 3 0 1 1").check_on_both_backends().messages.bytes ==
        28);
  CHECK(diagnosis_of(FileCase("0 send 1 0 9\n\n1 recv 0 0 8").run()) ==
        Containing{"app.txt:3) was truncated"});
}

TEST_CASE("smpi: compute takes the stated rate, or else the platform's") {
  const FileCase trace("0 compute 2e6\n1 sleep 0.001\n");
  CHECK(trace.run().elapsed_ns == 2'000'000);
  CHECK(trace.run({"workload.flop_rate=500Mf"}).elapsed_ns == 4'000'000);
  CHECK(trace.run({"workload.flop_rate=4e9"}).elapsed_ns == 1'000'000);

  const std::string platform = "rails.net.platform=" + trace.scratch
                                                           .write("p.xml", R"(<?xml version='1.0'?>
    <!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
    <platform version="4.1"><cluster id="c" prefix="n" suffix="" radical="0-1" speed="250Mf" bw="1GBps" lat="1us"/></platform>)")
                                                           .string();
  CHECK(trace.run({platform}).elapsed_ns == 8'000'000);
  CHECK(trace.run({platform}, Backend::shm).elapsed_ns >= 8'000'000);
  CHECK(trace.run({platform, "workload.flop_rate=1Gflop/s"}).elapsed_ns == 2'000'000);
}

TEST_CASE("smpi: a list of traces is one trace, and a recording needs none of them") {
  const FileCase list("by rank/0.txt\r\n\r\nby rank/1.txt");
  list.scratch.write("by rank/0.txt", exchange_trace.substr(0, exchange_trace.find("1 init")));
  list.scratch.write("by rank/1.txt", exchange_trace.substr(exchange_trace.find("1 init")));
  CHECK(list.check_on_both_backends().digest == FileCase(exchange_trace).run().digest);

  passing(record(list.scratch / "case.json", list.scratch / "a.trace"));
  std::filesystem::remove(list.scratch / "by rank/1.txt");
  check_replays(list.scratch / "a.trace");
  CHECK(studies::replay(list.scratch / "a.trace", studies::ReplayMode::outcome).passed());
  CHECK(list.complaint() ==
        Containing{"app.txt:3: this is no line of a GOAL schedule or an SMPI trace, and there is no file"});
}

TEST_CASE("smpi: a mistake is named with its line") {
  const auto about = [](std::string_view line) {
    return FileCase(fmt::format("0 init\n1 init\n{}", line)).complaint();
  };
  CHECK(about("0 Isend 1 0 8") ==
        Containing{"app.txt:3: \"Isend\" is no action that SMPI replays; did you mean \"isend\"?"});
  CHECK(about("0 send 1 8") == Containing{"app.txt:3: with 2 ranks send takes 3 to 4 arguments, not 2"});
  CHECK(about("0 send 2 0 8") == Containing{"out of range for a rank that has lines in the trace"});
  CHECK(about("0 send 1 0 8 99") == Containing{"a basic datatype"});
  CHECK(about("0 compute 1,5") == Containing{"write decimals with a point"});
  CHECK(about("0 wait 0 1 0") == Containing{"app.txt:3: no isend or irecv"});
  CHECK(about("init") == Containing{"app.txt:3: expected a rank"});
}

TEST_CASE("workload files give the same result however they were saved") {
  for (const std::string& clean : {dissemination(4), std::string(exchange_trace)}) {
    const std::string expected = to_json(FileCase(clean).run());
    const auto replaced = [&](const char* from, const char* to) {
      return std::regex_replace(clean, std::regex(from), to);
    };
    std::string utf16 = "\xff\xfe";
    for (const char letter : clean) utf16 += {letter, '\0'};
    for (const std::string& saved :
         {replaced("\n", "\r\n"), replaced("\n", "\r"), replaced(" ", "\t"), replaced(" ", "\u00a0"),
          replaced("\n", " \n\n "), "\ufeff" + clean, clean.substr(0, clean.size() - 1), utf16})
      CHECK(to_json(FileCase(saved).run()) == expected);
  }
}

TEST_CASE("connection matrix: each connection is a message, at its time in picoseconds") {
  const FileCase file("Nodes 4\nConnections 2\n3->1 id 1 start 0 size 1000\n0->2 start 5000000 size 1000\n");
  const Result result = file.check_on_both_backends();
  CHECK(result.ranks == 4);
  CHECK(result.elapsed_ns == 5000 + 1000 + 84);
}

TEST_CASE("connection matrix: triggers start connections when others have ended") {
  constexpr std::string_view start = "Nodes 4\n0->1 start 0 size 1000 recv_done_trigger 1\n";
  const auto time_of = [&](std::string_view rest) {
    return FileCase(std::string(start) + std::string(rest)).check_on_both_backends().elapsed_ns;
  };
  CHECK(time_of("1->2 trigger 1 size 1000\ntrigger id 1 oneshot\n") == 2 * 1084 - 1);
  // Rank 3 has to be told.
  CHECK(time_of("3->2 trigger 1 size 1000\ntrigger id 1 oneshot\n") / 1000 == 3);
  constexpr std::string_view late =
      "2->1 start 9000000 size 1000 recv_done_trigger 1\n1->3 trigger 1 size 1000\n";
  CHECK(time_of(std::string(late) + "trigger id 1 barrier count 2\n") / 1000 == 11);
  CHECK(time_of(std::string(late) + "trigger id 1 oneshot\n") / 1000 == 10);
  CHECK(time_of(std::string(late) + "1->0 trigger 1 size 1000\ntrigger id 1 multishot\n") / 1000 == 11);
}

TEST_CASE("connection matrix: what cannot run is refused with its line") {
  const auto complaint = [](std::string_view rest) {
    return FileCase("Nodes 4\n" + std::string(rest), "a.cm").complaint();
  };
  CHECK(complaint("Connections 2\n0->1 start 0 size 9\n") ==
        Containing{"a.cm:2: it says Connections 2, and the file has 1"});
  CHECK(complaint("0->4 start 0 size 9\n") == Containing{"a.cm:2"});
  CHECK(complaint("0->1 strat 0 size 9\n") == Containing{"start"});
  CHECK(complaint("0->1 trigger 1 size 9\ntrigger id 1 oneshot\n") == Containing{"would never start"});
  CHECK(complaint("failure id 1 switch_type AGG switch_id 0 link_id 0\n") == Containing{"link_down"});
}

} // namespace twinrail::test
