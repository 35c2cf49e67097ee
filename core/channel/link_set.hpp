#pragma once

#include "core/link/link.hpp"

namespace twinrail::core {

/// The links to one peer. Decides which of them carry traffic, when one is given up, and when it is used
/// again.
class LinkSet {
public:
  /// Takes back the frames in flight on a link that starts a new epoch.
  class Owner {
  public:
    virtual void reclaim_frames(Link& link) = 0;
    virtual void on_link_down() = 0;

  protected:
    ~Owner() = default;
  };

  LinkSet(Environment& env, Agenda::Entry& entry);

  auto begin() { return links_.begin(); }
  auto end() { return links_.end(); }
  auto begin() const { return links_.begin(); }
  auto end() const { return links_.end(); }
  std::size_t size() const { return links_.size(); }
  /// Null if that rail does not lead to the peer.
  Link* find(RailIndex rail) {
    for (Link& link : links_) {
      if (link.index() == rail) return &link;
    }
    return nullptr;
  }

  /// The next of the lowest-latency links that has room.
  Link* next_for_first_frame();
  [[gnu::cold]] void refuse_single_copy(Link& link);

  /// Whether a frame of this epoch may be used. One that may also shows that the link works.
  bool admits(Link& link, Epoch epoch) {
    return (epoch == link.epoch && !link.health.is_down()) || admits_other(link, epoch);
  }
  void on_heard(const Link& link);
  [[gnu::cold]] void on_timeout(Link& link);
  [[gnu::cold]] void on_rail_error(Link& link);
  /// Makes a probe due on each link that is not down.
  void probe_all();
  bool has_spare_for(const Link& link) const;
  [[gnu::cold]] void condemn(Link& link);

  bool needs_repair() const { return needs_repair_; }
  /// Carries out the failovers and epoch changes that have been marked. False if the peer cannot be reached
  /// any more.
  [[gnu::cold]] bool repair(Owner& owner);
  const Link& last_to_work() const;

  void check_invariants(InvariantCheck& check) const;

private:
  [[gnu::cold]] bool admits_other(Link& link, Epoch epoch);
  void stop_using(Link& link);
  bool is_peer_unreachable() const;
  void fail_over(Link& link, Owner& owner);
  void bring_up(Link& link);
  void restart(Link& link, Epoch epoch, Owner& owner);
  void assign_roles();

  Environment& env_;
  Agenda::Entry& entry_;
  std::vector<Link> links_;
  Link* last_for_first_frame_ = nullptr;
  bool needs_repair_ = false;
};

} // namespace twinrail::core
