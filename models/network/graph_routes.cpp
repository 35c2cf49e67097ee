#include "models/network/graph_routes.hpp"

namespace twinrail::models {
namespace {

constexpr std::uint32_t unreachable = UINT32_MAX;

} // namespace

GraphRoutes::GraphRoutes(Network& network, const RailModel& model, std::uint32_t nodes)
    : Routes(network), graph_(model.graph(nodes)), bandwidth_(model.bandwidth), latency_(model.latency),
      is_star_(std::holds_alternative<Switch>(model.topology)), hashes_(model.routing != Routing::fixed) {}

// Links

NetworkLink& GraphRoutes::make_link(LinkId id) {
  const LinkEnds ends = graph_->ends_of(id);
  // The latency of one switch is from node to node.
  const Time latency = !is_star_ ? latency_ : ends.to < ends.from ? latency_ - latency_ / 2 : latency_ / 2;
  ids_.push_back(id);
  if (id >= by_id_.size()) by_id_.resize(id + 1);
  return *(by_id_[id] = &add_link({.bandwidth = bandwidth_ * ends.width, .latency = latency, .to = ends.to}));
}

std::vector<NetworkLink*> GraphRoutes::links_with(const std::vector<LinkId>& ids) {
  std::vector<NetworkLink*> found(ids.size());
  std::ranges::transform(ids, found.begin(), [this](LinkId id) { return &link(id); });
  return found;
}

std::vector<LinkId> GraphRoutes::select_links(const Graph& graph, const LinkSelector& selector) {
  const std::vector<Vertex> first = graph.vertices_named(selector.front());
  if (selector.size() > 1) return graph.links_between(first, graph.vertices_named(selector.back()));
  return first.size() == 1 && graph.forwards(first.front()) ? graph.links_at(first.front())
                                                            : std::vector<LinkId>();
}

LinkName GraphRoutes::name_of(std::size_t position) const {
  const LinkEnds ends = graph_->ends_of(ids_[position]);
  const Vertex lower = std::min(ends.from, ends.to);
  const std::uint32_t nic = lower < graph_->adapters() ? graph_->nic_of(lower) : 0;
  return {graph_->link_name(ids_[position]), graph_->name_of(ends.from), graph_->name_of(ends.to),
          ends.cable * (lower < graph_->adapters() ? graph_->nics() : 1) + nic};
}

// Paths

void GraphRoutes::find_path(const FlowLabel& label, std::vector<NetworkLink*>& links, NetworkPath& /*path*/) {
  for (Vertex at = label.from; at != label.to; at = links.back()->to) {
    hops_.clear();
    const std::size_t fixed_choice = graph_->next_hops(at, label.to, hops_);
    // Each switch hashes differently, or those of one level would all make the same choice.
    const std::uint64_t hash = core::mix((hashes_ ? label.hash : core::mix(label.to)) + at);
    LinkId chosen = hops_[hashes_ ? hash % hops_.size() : fixed_choice];
    if (avoids_links_) {
      // A connection moves only if it must.
      keep_usable_hops(at, label.to);
      if (std::ranges::count(hops_, chosen) == 0) chosen = hops_[core::mix(hash) % hops_.size()];
    }
    links.push_back(&link(chosen));
  }
}

void GraphRoutes::on_outage_changed() {
  invalidate_paths();
  avoids_links_ =
      std::ranges::any_of(links(), [](const NetworkLink* link) { return link->known_outages > 0; });
  distances_.clear();
}

bool GraphRoutes::leads_to(LinkId id, Vertex destination) {
  // Depth first. A vertex is noted before it is known to be a dead end, so the notes go if one is not.
  for (trail_.assign(1, id); !trail_.empty();) {
    const LinkId hop = trail_.back();
    trail_.pop_back();
    if (is_avoided(hop)) continue;
    const Vertex next = link(hop).to;
    if (next == destination) {
      dead_ends_.clear();
      return true;
    }
    if (dead_ends_.insert(next).second) graph_->next_hops(next, destination, trail_);
  }
  return false;
}

/// Where no shortest route is left, it takes a step along the shortest detour. No packet can circle: it is
/// nearer after each step of a detour, and once it has a shortest route it keeps one.
void GraphRoutes::keep_usable_hops(Vertex at, Vertex destination) {
  const auto is_cut_off = [this](Vertex adapter) {
    return std::ranges::all_of(graph_->links_from(adapter), [this](LinkId id) { return is_avoided(id); });
  };
  std::vector<LinkId> usable;
  dead_ends_.clear();
  std::ranges::copy_if(hops_, std::back_inserter(usable),
                       [&](LinkId id) { return leads_to(id, destination); });
  if (usable.empty() && !is_cut_off(at) && !is_cut_off(destination)) {
    const std::vector<std::uint32_t>& distances = distances_to(destination);
    std::ranges::copy_if(graph_->links_from(at), std::back_inserter(usable), [&](LinkId id) {
      const Vertex next = graph_->ends_of(id).to;
      return !is_avoided(id) && distances[next] < distances[at] &&
             (next == destination || graph_->forwards(next));
    });
  }
  if (!usable.empty()) hops_ = std::move(usable);
}

const std::vector<std::uint32_t>& GraphRoutes::distances_to(Vertex destination) {
  constexpr std::size_t most_kept = std::size_t{1} << 24U;
  if (!distances_.contains(destination) && distances_.size() * graph_->vertices() > most_kept)
    distances_.clear();
  std::vector<std::uint32_t>& distances = distances_[destination];
  if (!distances.empty()) return distances;

  distances.assign(graph_->vertices(), unreachable);
  distances[destination] = 0;
  std::vector<Vertex> reached{destination};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const LinkId id : graph_->links_from(reached[next])) {
      const Vertex neighbour = graph_->ends_of(id).to;
      if (distances[neighbour] != unreachable || is_avoided(opposite(id))) continue;
      distances[neighbour] = distances[reached[next]] + 1;
      if (graph_->forwards(neighbour)) reached.push_back(neighbour);
    }
  }
  return distances;
}

} // namespace twinrail::models
