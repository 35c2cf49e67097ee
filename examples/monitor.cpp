// A process outside any job. It joins each port whose address it reads, asks a question and leaves. Other
// lines pass through.

#include <twinrail/twinrail.hpp>

#include <iostream>

namespace {

std::string ask(twinrail::Guest& guest, const std::string& address, std::string_view question) {
  twinrail::Connection rank = guest.connect(address, std::chrono::seconds(60));
  rank.send(rank.peer(), 0, question);
  std::string reply(rank.probe(rank.peer(), 0).size, '\0');
  if (!rank.receive(rank.peer(), 0, reply).ok()) throw twinrail::Unavailable("the rank did not answer");
  rank.leave();
  return reply;
}

} // namespace

int main() try {
  twinrail::Guest guest;
  for (std::string line; std::getline(std::cin, line);)
    std::cout << (line.starts_with("twinrail://") ? ask(guest, line, "rounds so far: ") : line) << std::endl;
} catch (const std::exception& error) {
  std::cerr << "monitor: " << error.what() << '\n';
  return 1;
}
