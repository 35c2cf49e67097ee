#include "models/queues/pause_deadlock.hpp"

#include <unordered_map>

namespace twinrail::models {

std::vector<const NetworkLink*> find_deadlocked_cycle(const std::deque<Port>& ports,
                                                      std::uint64_t resume_level) {
  const auto for_each_from_upstream = [](const Port& port, auto visit) {
    for (const Packet* packet = port.data.front(); packet != nullptr; packet = packet->hook.next) {
      if (packet->came_by != nullptr) visit(*packet);
    }
  };

  // Every link that can send drains its queue, which may let others resume. Those that are left never will.
  std::unordered_map<const Port*, std::uint64_t> stuck; // With the bytes that keep each paused.
  std::vector<const Port*> draining;
  for (const Port& port : ports)
    port.is_paused() && port.is_told_to_pause ? void(stuck[&port] = port.held_downstream)
                                              : draining.push_back(&port);
  for (std::size_t next = 0; next < draining.size(); ++next) {
    for_each_from_upstream(*draining[next], [&](const Packet& packet) {
      const auto input = stuck.find(packet.came_by);
      if (input == stuck.end() || (input->second -= packet.size) > resume_level) return;
      draining.push_back(input->first);
      stuck.erase(input);
    });
  }

  // Each of them waits for at least one other, so following those leads into a cycle.
  std::unordered_map<const Port*, const Port*> waits_for;
  const Port* in_cycle = nullptr;
  for (const Port& port : ports) {
    if (!stuck.contains(&port)) continue;
    if (in_cycle == nullptr) in_cycle = &port;
    for_each_from_upstream(port, [&](const Packet& packet) { waits_for[packet.came_by] = &port; });
  }
  for (std::size_t step = 0; step < stuck.size(); ++step) in_cycle = waits_for.at(in_cycle);
  std::vector<const NetworkLink*> cycle;
  for (const Port* port = in_cycle; port != nullptr && (cycle.empty() || port != in_cycle);
       port = waits_for.at(port))
    cycle.push_back(port);
  return cycle;
}

} // namespace twinrail::models
