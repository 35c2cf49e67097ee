#pragma once

#include <unordered_map>
#include <unordered_set>

#include "models/network/rail_model.hpp"
#include "models/network/routes.hpp"

namespace twinrail::models {

/// Routes over a generated topology. They are the shortest that avoid the links which are known to be dead.
class GraphRoutes final : public Routes {
public:
  GraphRoutes(Network& network, const RailModel& model, std::uint32_t nodes);

  Vertex adapter_of(Node node, std::uint32_t nic) const override { return graph_->adapter_of(node, nic); }
  std::vector<NetworkLink*> select(const LinkSelector& selector) override {
    return links_with(select_links(*graph_, selector));
  }
  std::vector<NetworkLink*> links_of_adapter(Vertex adapter) override {
    return links_with(graph_->links_at(adapter));
  }
  LinkName name_of(std::size_t position) const override;
  void on_outage_changed() override;

  /// The links that a packet may take from there. Valid until the next call.
  std::span<const LinkId> choices(Vertex at, Vertex destination) {
    hops_.clear();
    graph_->next_hops(at, destination, hops_);
    if (avoids_links_) keep_usable_hops(at, destination);
    return hops_;
  }
  NetworkLink& link(LinkId id) { return is_made(id) ? *by_id_[id] : make_link(id); }

  /// None if the graph has no such thing.
  static std::vector<LinkId> select_links(const Graph& graph, const LinkSelector& selector);

private:
  void find_path(const FlowLabel& label, std::vector<NetworkLink*>& links, NetworkPath& path) override;
  [[gnu::noinline]] NetworkLink& make_link(LinkId id);
  std::vector<NetworkLink*> links_with(const std::vector<LinkId>& ids);

  bool is_made(LinkId id) const { return id < by_id_.size() && by_id_[id] != nullptr; }
  bool is_avoided(LinkId id) const { return is_made(id) && by_id_[id]->known_outages > 0; }
  /// Whether the link starts a shortest route on which no link is avoided.
  bool leads_to(LinkId id, Vertex destination);
  /// If no route is left at all, the hops stay as they are, and packets go on to a dead link.
  [[gnu::noinline]] void keep_usable_hops(Vertex at, Vertex destination);
  const std::vector<std::uint32_t>& distances_to(Vertex destination);

  std::unique_ptr<Graph> graph_;
  double bandwidth_;
  Time latency_;
  bool is_star_;
  bool hashes_;
  std::vector<NetworkLink*> by_id_;
  std::vector<LinkId> ids_; ///< In the order of `links`.
  std::vector<LinkId> hops_;

  // For going round dead links.
  bool avoids_links_ = false;
  std::vector<LinkId> trail_;
  std::unordered_set<Vertex> dead_ends_;
  std::unordered_map<Vertex, std::vector<std::uint32_t>> distances_; ///< By destination.
};

} // namespace twinrail::models
