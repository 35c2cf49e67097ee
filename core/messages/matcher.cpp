#include "core/messages/matcher.hpp"

namespace twinrail::core {

Matcher::WildcardClass& Matcher::class_of(const Envelope& wanted, WideTag ignore) {
  if (is_exact(wanted, ignore)) return exact_;
  const bool takes_any_source = wanted.peer == any_source;
  ignore = TagFilter(wanted.tag, ignore).ignore;
  for (const auto& known : wildcards_) {
    if (known->takes_any_source == takes_any_source && known->ignore == ignore) return *known;
  }
  WildcardClass& added = *wildcards_.emplace_back(std::make_unique<WildcardClass>());
  added.takes_any_source = takes_any_source;
  added.ignore = ignore;
  return added;
}

void Matcher::post(ReceiveRequest& receive) {
  receive.posting_number = postings_++;
  if (is_exact(receive.envelope, receive.ignore)) return exact_.posted.push(receive.envelope, receive);
  WildcardClass& its_class = class_of(receive.envelope, receive.ignore);
  its_class.posted.push(its_class.key_of(receive.envelope), receive);
  ++wildcards_posted_;
}

void Matcher::withdraw(ReceiveRequest& receive) {
  WildcardClass& its_class = class_of(receive.envelope, receive.ignore);
  its_class.posted.find(its_class.key_of(receive.envelope))->remove(receive);
  if (&its_class != &exact_) --wildcards_posted_;
}

ReceiveRequest* Matcher::take_receive(const Envelope& message) {
  if (wildcards_posted_ > 0) return take_among_wildcards(message);
  auto* queue = exact_.posted.find(message);
  return queue != nullptr ? queue->pop_front() : nullptr;
}

ReceiveRequest* Matcher::take_among_wildcards(Envelope message) {
  IntrusiveList<ReceiveRequest>* earliest = nullptr;
  for_each_class([&](WildcardClass& each) {
    auto* queue = each.posted.find(each.key_of(message));
    if (queue != nullptr &&
        (earliest == nullptr || queue->front()->posting_number < earliest->front()->posting_number))
      earliest = queue;
  });
  ReceiveRequest* receive = earliest != nullptr ? earliest->pop_front() : nullptr;
  if (receive != nullptr && !is_exact(receive->envelope, receive->ignore)) --wildcards_posted_;
  return receive;
}

void Matcher::hold(Arrival& arrival) {
  arrivals_.push_back(arrival);
  for_each_class([&](WildcardClass& each) {
    if (each.is_indexed) each.index(arrival);
  });
}

void Matcher::remove(Arrival& arrival) {
  arrivals_.remove(arrival);
  for_each_class([&](WildcardClass& each) {
    if (each.is_indexed)
      each.held.find(each.key_of(arrival.message.envelope))->remove(*each.entries[arrival.index]);
  });
}

Arrival* Matcher::look_up(const Envelope& wanted, WideTag ignore) {
  WildcardClass& its_class = class_of(wanted, ignore);
  if (!std::exchange(its_class.is_indexed, true)) {
    for (Arrival* arrival = arrivals_.front(); arrival != nullptr; arrival = arrival->hook.next)
      its_class.index(*arrival);
  }
  const auto* queue = its_class.held.find(its_class.key_of(wanted));
  return queue != nullptr ? queue->front()->arrival : nullptr;
}

void Matcher::WildcardClass::index(Arrival& arrival) {
  while (entries.size() <= arrival.index) entries.push_back(std::make_unique<Entry>());
  Entry& entry = *entries[arrival.index];
  entry.arrival = &arrival;
  held.push(key_of(arrival.message.envelope), entry);
}

} // namespace twinrail::core
