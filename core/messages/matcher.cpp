#include "core/messages/matcher.hpp"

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

} // namespace

void Matcher::post(ReceiveRequest& receive) {
  receive.posting_number = postings_++;
  posted_.push(receive.envelope, receive);
  if (class_of(receive.envelope) != 0) ++wildcards_posted_;
}

void Matcher::withdraw(ReceiveRequest& receive) {
  posted_.find(receive.envelope)->remove(receive);
  if (class_of(receive.envelope) != 0) --wildcards_posted_;
}

ReceiveRequest* Matcher::take_receive(const Envelope& message) {
  if (wildcards_posted_ > 0) return take_among_wildcards(message);
  auto* queue = posted_.find(message);
  return queue != nullptr ? queue->pop_front() : nullptr;
}

ReceiveRequest* Matcher::take_among_wildcards(Envelope message) {
  auto* earliest = posted_.find(message);

  for (std::size_t wildcard_class = 1; wildcard_class < wildcard_classes; ++wildcard_class) {
    auto* queue = posted_.find(widen(message, wildcard_class));
    if (queue == nullptr) continue;
    if (earliest == nullptr || queue->front()->posting_number < earliest->front()->posting_number)
      earliest = queue;
  }
  if (earliest == nullptr) return nullptr;
  ReceiveRequest* receive = earliest->front();
  withdraw(*receive);
  return receive;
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
    held_.find(widen(arrival.message.envelope, wildcard_class))->remove(arrival.entries[wildcard_class]);
  }
}

Arrival* Matcher::look_up(const Envelope& wanted) {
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
  held_.push(widen(arrival.message.envelope, wildcard_class), entry);
}

} // namespace twinrail::core
