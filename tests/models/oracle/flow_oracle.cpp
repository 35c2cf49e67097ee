// Prints when each of some transfers ends, in seconds, by SimGrid's own routes, actors and communications. It
// shares no code with twinrail. Usage: twinrail_flow_oracle PLATFORM [FROM TO BYTES]...

#include <simgrid/s4u.hpp>

#include <cstdio>

namespace sg = simgrid::s4u;

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  sg::Engine engine("oracle");
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"})
    sg::Engine::set_config(setting);
  engine.load_platform(arguments.at(0));

  std::vector<double> ends((arguments.size() - 1) / 3);
  for (std::size_t i = 0; i < ends.size(); ++i) {
    sg::Host* from = sg::Host::by_name("h" + arguments[3 * i + 1]);
    sg::Host* to = sg::Host::by_name("h" + arguments[3 * i + 2]);
    sg::Actor::init("sender", from)->start([=, &ends, bytes = std::stoull(arguments[3 * i + 3])] {
      sg::Comm::sendto(from, to, bytes);
      ends[i] = sg::Engine::get_clock();
    });
  }
  engine.run();
  for (const double end : ends) std::printf("%.12f\n", end);
}
