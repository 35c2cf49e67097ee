#pragma once

#include <cassert>

namespace twinrail::core {

template <class T> struct ListHook {
  bool is_linked() const { return previous != nullptr; }

  T* previous = nullptr; ///< The first item's is not null, and means nothing else.
  T* next = nullptr;
};

/// A queue of objects that carry their own links, so joining and leaving never allocate.
/// Items do not point back at the list, which may therefore move.
template <class T, ListHook<T> T::*Hook = &T::hook> class IntrusiveList {
public:
  bool empty() const { return head_ == nullptr; }
  T* front() const { return head_; }
  /// The list must not be empty.
  T* back() const { return tail_; }
  static T* after(const T& item) { return (item.*Hook).next; }

  void for_each(auto visit) const {
    for (const T* item = head_; item != nullptr; item = after(*item)) visit(*item);
  }

  void push_back(T& item) {
    assert(!(item.*Hook).is_linked());
    if (empty()) {
      item.*Hook = {&item, nullptr};
      head_ = &item;
    } else {
      item.*Hook = {tail_, nullptr};
      (tail_->*Hook).next = &item;
    }
    tail_ = &item;
  }

  void push_front(T& item) {
    link(item, &item, head_);
    head_ = &item;
  }

  void insert_after(T& previous, T& item) {
    link(item, &previous, after(previous));
    (previous.*Hook).next = &item;
  }

  void remove(T& item) {
    ListHook<T>& hook = item.*Hook;
    assert(hook.is_linked());
    if (head_ == &item) {
      head_ = hook.next;
    } else {
      (hook.previous->*Hook).next = hook.next;
      previous_of(hook.next) = hook.previous;
    }
    hook.previous = nullptr;
  }

  /// It does not touch the next item, which may not be in the cache.
  T* pop_front() {
    T* item = head_;
    if (item != nullptr) remove(*item);
    return item;
  }

private:
  T*& previous_of(T* item) { return item != nullptr ? (item->*Hook).previous : tail_; }

  void link(T& item, T* previous, T* next) {
    assert(!(item.*Hook).is_linked());
    item.*Hook = {previous, next};
    previous_of(next) = &item;
  }

  T* head_ = nullptr;
  T* tail_ = nullptr; ///< It means nothing while the list is empty.
};

} // namespace twinrail::core
