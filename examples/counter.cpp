// Two ranks count rounds together, until a guest has joined each and asked for its count.
//
//   counter run counter.json --backend ofi | monitor

#include <twinrail/twinrail.hpp>

#include <iostream>

namespace {

using namespace std::chrono_literals;

/// Sends back the guest's question with the count after it. False if the guest has gone.
bool answer(twinrail::Connection guest, std::int64_t rounds) {
  const twinrail::Status waiting = guest.probe(guest.peer(), twinrail::any_tag);
  std::string question(waiting.size, '\0');
  return waiting.ok() && guest.receive(guest.peer(), waiting.tag, question).ok() &&
         guest.send(guest.peer(), waiting.tag, question + std::to_string(rounds)).ok();
}

twinrail::Value count(twinrail::Process& self) {
  twinrail::Port port = self.open_port();
  std::cout << port.address() << std::endl;

  const twinrail::Rank partner = 1 - self.rank();
  bool has_answered = false;
  for (std::int64_t rounds = 1;; ++rounds) {
    bool has_partner_answered = false;
    self.send(partner, 0, has_answered);
    if (!self.receive(partner, 0, has_partner_answered).ok()) throw std::runtime_error("lost the other rank");
    if (has_answered && has_partner_answered) return rounds;
    if (auto guest = port.accept(10ms)) has_answered = answer(std::move(*guest), rounds) || has_answered;
  }
}

} // namespace

int main(int argc, char** argv) {
  return twinrail::run_command_line(
      argc, argv, {.applications = {{"count", {.function = count, .depends_on_timing = true}}}});
}
