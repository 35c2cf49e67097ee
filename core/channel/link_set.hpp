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

  /// All that it knows while it `is_idle`.
  struct Record {
    std::vector<Link::Record> links;
    std::uint8_t last_for_first_frame = 0;
  };

  LinkSet(Environment& env, Agenda::Entry& entry) : env_(env), entry_(entry) {
    links_.reserve(env.rails.size());
  }

  /// Replaces its links with new ones to the entry's peer.
  void connect();
  bool is_idle() const;
  void save(Record& record) const;
  void restore(const Record& record);

  auto begin() { return links_.begin(); }
  auto end() { return links_.end(); }
  auto begin() const { return links_.begin(); }
  auto end() const { return links_.end(); }
  std::size_t size() const { return links_.size(); }
  bool all_send_inline() const { return all_send_inline_; }
  bool is_getting() const {
    for (const Link& link : links_) {
      if (link.in.is_getting()) return true;
    }
    return false;
  }
  /// Null if that rail does not lead to the peer.
  Link* find(RailIndex rail) {
    for (Link& link : links_) {
      if (link.index() == rail) return &link;
    }
    return nullptr;
  }

  /// The link on which a first frame of this size would arrive soonest, or one nearly as good. Null if none
  /// of those has room.
  Link* for_first_frame(std::uint64_t size) {
    if (sole_carrier_ == nullptr) return choose_for_first_frame(size);
    if (sole_carrier_->out.has_room(true)) return sole_carrier_;
    sole_carrier_->out.note_blocked(true);
    return nullptr;
  }
  /// The quickest link that carries traffic. Null if there is none, or if it `needs_room` and that link has
  /// none for a control frame.
  Link* for_control(bool needs_room = true);
  void note_sent(Link& link, std::uint64_t size) const {
    if (sole_carrier_ == nullptr)
      link.rail->busy_until =
          std::max(link.rail->busy_until, env_.now) + transfer_time(size, link.route.bandwidth);
  }
  [[gnu::cold]] void refuse_single_copy(Link& link);

  /// Whether a frame about `link` is of its present epoch. `is_direct` says that the frame also travelled on
  /// that link.
  bool admits(Link& link, Epoch epoch, bool is_direct) {
    if (epoch == link.epoch) return true;
    on_other_epoch(link, epoch, is_direct);
    return false;
  }
  /// The peer has answered an ask that went over this link.
  void on_answer(Link& link);
  void on_heard(const Link& link);
  [[gnu::cold]] void on_timeout(Link& link);
  [[gnu::cold]] void on_rail_error(Link& link);
  /// Makes an ack frame due that asks for an answer, and does not wait behind data.
  void ask(Link& link) const;
  [[gnu::cold]] void on_peer_gone(Link& link);
  /// Asks for an answer on each link that is not down.
  void ask_everywhere();
  /// Whether answers may be getting lost on some link, so that they should come on all.
  bool doubts_answers() const;
  bool has_spare_for(const Link& link) const;
  [[gnu::cold]] void condemn(Link& link);

  bool needs_repair() const { return needs_repair_; }
  /// Carries out the failovers and epoch changes that have been marked. False if the peer cannot be reached
  /// any more.
  [[gnu::cold]] bool repair(Owner& owner);
  const Link& last_to_work() const;

  void check_invariants(InvariantCheck& check) const;
  void add_to(Fingerprint& fingerprint) const;

private:
  [[gnu::noinline]] Link* choose_for_first_frame(std::uint64_t size);
  [[gnu::cold]] void on_other_epoch(Link& link, Epoch epoch, bool is_direct);
  void adopt_epoch(Link& link, Owner& owner);
  bool is_peer_unreachable() const;
  void fail_over(Link& link, Owner& owner);
  void restart(Link& link, Epoch epoch, Owner& owner);
  void assign_roles();

  Environment& env_;
  Agenda::Entry& entry_;
  std::vector<Link> links_;
  Link* sole_carrier_ = nullptr; ///< Set while exactly one link carries traffic.
  std::uint8_t last_for_first_frame_ = 0;
  bool needs_repair_ = false;
  bool all_send_inline_ = false;
};

} // namespace twinrail::core
