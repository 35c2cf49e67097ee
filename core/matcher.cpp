#include "core/matcher.hpp"

namespace twinrail::core {
namespace {

constexpr std::size_t source_is_wild = 1;
constexpr std::size_t tag_is_wild = 2;

std::size_t class_of(const Envelope& wanted) {
  return (wanted.peer == any_source ? source_is_wild : 0) | (wanted.tag == any_tag ? tag_is_wild : 0);
}

/// The one envelope of a wildcard class that fits the message.
Envelope widen(Envelope message, std::size_t wildcard_class) {
  if ((wildcard_class & source_is_wild) != 0) message.peer = any_source;
  if ((wildcard_class & tag_is_wild) != 0) message.tag = any_tag;
  return message;
}

template <class Item>
void unlink(FlatMap<Envelope, IntrusiveList<Item>>& queues, const Envelope& key, Item& item) {
  if (item.hook.previous == nullptr && item.hook.next == nullptr) {
    item.hook.linked = false;
    queues.erase(key);
  } else {
    queues[key].remove(item);
  }
}

} // namespace

void Matcher::post(ReceiveRequest& receive) {
  receive.posting_number = postings_++;
  posted_[receive.envelope].push_back(receive);
  ++posted_in_class_[class_of(receive.envelope)];
}

void Matcher::withdraw(ReceiveRequest& receive) {
  unlink(posted_, receive.envelope, receive);
  --posted_in_class_[class_of(receive.envelope)];
}

ReceiveRequest* Matcher::take_receive(const Envelope& message) {
  ReceiveRequest* earliest = nullptr;
  for (std::size_t wildcard_class = 0; wildcard_class < wildcard_classes; ++wildcard_class) {
    if (posted_in_class_[wildcard_class] == 0) continue;
    const auto* queue = posted_.find(widen(message, wildcard_class));
    if (queue == nullptr) continue;
    if (earliest == nullptr || queue->front()->posting_number < earliest->posting_number) {
      earliest = queue->front();
    }
  }
  if (earliest != nullptr) withdraw(*earliest);
  return earliest;
}

void Matcher::hold(Arrival& arrival) {
  arrivals_.push_back(arrival);
  for (std::size_t wildcard_class = 0; wildcard_class < wildcard_classes; ++wildcard_class) {
    if (indexed_[wildcard_class]) index(arrival, wildcard_class);
  }
}

void Matcher::remove(Arrival& arrival) {
  arrivals_.remove(arrival);
  for (std::size_t wildcard_class = 0; wildcard_class < wildcard_classes; ++wildcard_class) {
    if (!indexed_[wildcard_class]) continue;
    unlink(held_, widen(arrival.message.envelope, wildcard_class), arrival.entries[wildcard_class]);
  }
}

Arrival* Matcher::find_arrival(const Envelope& wanted) {
  if (arrivals_.empty()) return nullptr;
  const std::size_t wildcard_class = class_of(wanted);
  if (!std::exchange(indexed_[wildcard_class], true)) {
    for (Arrival* arrival = arrivals_.front(); arrival != nullptr; arrival = arrival->hook.next) {
      index(*arrival, wildcard_class);
    }
  }
  const auto* queue = held_.find(wanted);
  return queue != nullptr ? queue->front()->arrival : nullptr;
}

void Matcher::index(Arrival& arrival, std::size_t wildcard_class) {
  Arrival::Entry& entry = arrival.entries[wildcard_class];
  entry.arrival = &arrival;
  held_[widen(arrival.message.envelope, wildcard_class)].push_back(entry);
}

} // namespace twinrail::core
