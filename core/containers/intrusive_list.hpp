#pragma once

#include <cassert>

namespace twinrail::core {

template <class T> struct ListHook {
  T* previous = nullptr;
  T* next = nullptr;
  bool linked = false;
};

/// A queue of objects that carry their own links, so joining and leaving never allocate.
/// Items do not point back at the list, which may therefore move.
template <class T, ListHook<T> T::*Hook = &T::hook> class IntrusiveList {
public:
  bool empty() const { return head_ == nullptr; }
  T* front() const { return head_; }
  T* back() const { return tail_; }
  static T* after(const T& item) { return (item.*Hook).next; }
  static bool is_linked(const T& item) { return (item.*Hook).linked; }

  void for_each(auto visit) const {
    for (const T* item = head_; item != nullptr; item = after(*item)) visit(*item);
  }

  void push_back(T& item) { link(item, tail_, nullptr); }
  void push_front(T& item) { link(item, nullptr, head_); }
  void insert_after(T& previous, T& item) { link(item, &previous, after(previous)); }

  void remove(T& item) {
    ListHook<T>& hook = item.*Hook;
    assert(hook.linked);
    next_of(hook.previous) = hook.next;
    previous_of(hook.next) = hook.previous;
    hook.linked = false;
  }

  T* pop_front() {
    T* item = head_;
    if (item == nullptr) return nullptr;
    head_ = after(*item);
    previous_of(head_) = nullptr;
    (item->*Hook).linked = false;
    return item;
  }

private:
  T*& next_of(T* item) { return item != nullptr ? (item->*Hook).next : head_; }
  T*& previous_of(T* item) { return item != nullptr ? (item->*Hook).previous : tail_; }

  void link(T& item, T* previous, T* next) {
    assert(!is_linked(item));
    item.*Hook = {previous, next, true};
    next_of(previous) = &item;
    previous_of(next) = &item;
  }

  T* head_ = nullptr;
  T* tail_ = nullptr;
};

} // namespace twinrail::core
