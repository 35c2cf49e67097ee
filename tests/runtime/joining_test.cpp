#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "job.hpp"
#include "monitor.hpp"

namespace twinrail::test {
namespace {

constexpr std::array<const char*, 2> shm_and_ofi{"shm", "ofi"};

/// Rank 0 of a job opens a port for `host`, while `visit` runs in a process that is no part of the job.
Result run_with_guest(const std::string& backend, const std::function<Value(Port&)>& host,
                      const std::function<void(const std::string& address)>& visit,
                      const Settings& settings = {}) {
  const Scratch scratch;
  const pid_t guest = fork();
  if (guest == 0) {
    alarm(120);
    while (!exists(scratch / "address")) std::this_thread::sleep_for(5ms);
    scratch.write("problem", message_of<std::exception>([&] { visit(read_file(scratch / "address")); }));
    std::_Exit(0);
  }
  Result result = run_function(
      [&](Process& self) -> Value {
        if (self.rank() == 1) return self.receive(0, 0, {}).ok();
        Port port = self.open_port();
        scratch.write("address", port.address() + "\r\n");
        Value answer = host(port);
        self.send(1, 0, {});
        return answer;
      },
      backend, settings);
  int status = -1;
  waitpid(guest, &status, 0);
  CHECK(status == 0);
  CHECK(read_file(scratch / "problem") == "");
  CHECK(result.answers.at(1) == true);
  return result;
}

Value with_a_guest(const std::string& backend, const std::function<Value(Port&)>& host,
                   const std::function<void(const std::string& address)>& visit) {
  return answers_of(run_with_guest(backend, host, visit)).at(0);
}

/// The guest sends 50 numbers, and gets each back.
Result echo_to_guest(const std::string& backend, const Settings& settings) {
  const auto host = [](Port& port) -> Value {
    Connection guest = port.accept(60s).value();
    int sum = 0;
    for (int number = 0; guest.receive(1, 0, number).ok(); sum += number) guest.send(1, 0, number);
    return sum;
  };
  const auto visit = [](const std::string& address) {
    Connection job = Guest().connect(address, 60s);
    for (int number = 1, echo = 0; number <= 50; ++number)
      ensure(job.send(0, 0, number).ok() && job.receive(0, 0, echo).ok());
  };
  return run_with_guest(backend, host, visit, settings);
}

std::vector<std::uint32_t> large_message() {
  std::vector<std::uint32_t> numbers(500'000);
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<std::uint32_t>(i * i);
  return numbers;
}

} // namespace

TEST_CASE("joining: a third process joins two running ones, asks and leaves") {
  for (const char* backend : shm_and_ofi) check_monitor_joins(backend);
}

TEST_CASE("joining: large messages cross both ways, and what was sent before leaving can still be received") {
  const auto host = [](Port& port) -> Value {
    Connection guest = port.accept(60s).value();
    std::vector<std::uint32_t> numbers(large_message().size());
    ensure(guest.rank() == 0 && guest.receive(any_source, 1, numbers).ok() && guest.send(1, 2, numbers).ok());
    ensure(guest.receive(1, 99, {}).error == Status::Error::peer_failed);
    int farewell = 0;
    ensure(guest.receive(1, 3, farewell).ok() && guest.send(1, 0, 0).error == Status::Error::peer_failed);
    return farewell;
  };
  const auto visit = [](const std::string& address) {
    Connection job = Guest().connect(address, 60s);
    std::vector<std::uint32_t> back(large_message().size());
    ensure(job.send(0, 1, large_message()).ok() && job.receive(0, 2, back).ok() && back == large_message());
    job.send(0, 3, 42);
    job.leave();
    ensure(job.send(0, 0, 0).error == Status::Error::peer_failed);
  };
  for (const char* backend : shm_and_ofi) CHECK(with_a_guest(backend, host, visit) == 42);
}

TEST_CASE("joining: a connection's faults strike both of its ends, and its trace replays") {
  for (const char* backend : shm_and_ofi) {
    const Scratch scratch;
    const Result result = echo_to_guest(
        backend, {R"(connections.faults=[{"action": "drop", "frame": "eager", "to": 0, "nth": 3},
        {"action": "corrupt", "frame": "eager", "to": 1, "nth": 7}])",
                  "connections.record=" + (scratch / "traces").string()});
    CHECK(answers_of(result).at(0) == 1275);
    const std::map<std::string, double> expected{
        {"accepted", 1}, {"messages", 100}, {"retransmits", 2}, {"faults.0.fired", 1}, {"faults.1.fired", 1}};
    for (const auto& entry : expected)
      CHECK_MESSAGE(result.numbers.at("connections." + entry.first) == entry.second, entry.first);
    CHECK(result.numbers.at("counters.retransmits") == 0);

    const std::vector<std::string> arguments{TWINRAIL_PROGRAM, scratch / "traces/rank0-1.trace"};
    CHECK(run_shell(R"("$1" replay "$2")", arguments).status == 0);
    CHECK(run_shell(R"("$1" trace "$2" --kind receive | wc -l)", arguments).out == "51\n");
  }
}

TEST_CASE("joining: a connection is checked, and a fault of its that never fires fails the run") {
  const Result corrupted = echo_to_guest(
      "shm", {"protocol.checksum=false",
              R"(connections.faults=[{"action": "corrupt", "frame": "eager", "to": 1, "nth": 7}])"});
  CHECK(corrupted.outcome == "violated");
  CHECK(diagnosis_of(corrupted) ==
        Containing{"rank 0 accepted: Messages from rank 0 reached rank 1 with wrong bytes"});
  CHECK(diagnosis_of(echo_to_guest("shm", {R"(connections.faults=[{"action": "drop", "nth": 9999}])"})) ==
        Containing{"connections.faults.0 never fired"});
  CHECK(message_of<InputError>([] {
          run_function([](Process& /*self*/) { return Value(); }, "shm",
                       {R"(connections.faults=[{"action": "kill", "rank": 1, "at": 0}])"});
        }) == Containing{"use rail_down"});
}

TEST_CASE("joining: a guest that dies fails only its connection") {
  const auto host = [](Port& port) -> Value {
    Connection guest = port.accept(60s).value();
    return guest.send(1, 0, large_message()).error == Status::Error::peer_failed;
  };
  const auto visit = [](const std::string& address) {
    Connection job = Guest().connect(address, 60s);
    job.probe(0, 0);
    std::_Exit(0);
  };
  for (const char* backend : shm_and_ofi) CHECK(with_a_guest(backend, host, visit) == true);
}

TEST_CASE("joining: the wrong key is turned away, and the port takes one guest after another") {
  const auto host = [](Port& port) -> Value {
    int sum = 0;
    for (int guests = 0, number = 0; guests < 3; ++guests, sum += number)
      ensure(port.accept(60s)->receive(1, 0, number).ok());
    ensure(!port.accept(10ms));
    return sum;
  };
  const auto visit = [](const std::string& address) {
    Guest guest;
    const std::string forged = address.substr(0, address.rfind('/')) + "/0123456789abcdef";
    const std::string refusal = message_of<Unavailable>([&] { guest.connect(forged, 60s); });
    ensure(refusal == Containing{"the key is not this job's"});
    for (const int number : {1, 20, 300}) guest.connect(address, 60s).send(0, 0, number);
  };
  CHECK(with_a_guest("shm", host, visit) == 321);
}

TEST_CASE("joining: a rank can connect too, and what cannot be reached is an exception") {
  const auto meet = [](Process& self) -> Value {
    if (self.rank() == 0) {
      const std::string closed = self.open_port().address();
      ensure(message_of<Unavailable>([&] { self.connect(closed, 60s); }) == Containing{"refused"});
      Port idle = self.open_port();
      ensure(message_of<Unavailable>([&] { self.connect(idle.address(), 20ms); }) == Containing{"in time"});
      Port port = self.open_port();
      self.send(1, 0, port.address());
      return port.accept(60s)->send(1, 0, 17).ok();
    }
    std::string address(self.probe(0, 0).size, ' ');
    self.receive(0, 0, address);
    int number = 0;
    self.connect(address, 60s).receive(0, 0, number);
    return number;
  };
  CHECK(answers_of(run_function(meet, "shm")) == Answers{true, 17});
  CHECK(diagnosis_of(run_function(meet, "sim")) == Containing{"no process can join a simulation"});
  CHECK(message_of<InputError>([] { Guest().connect("localhost:7", 1s); }) == Containing{"twinrail://"});
}

} // namespace twinrail::test
