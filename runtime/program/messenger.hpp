#pragma once

#include <list>

#include "runtime/program/calls.hpp"
#include "runtime/session/session.hpp"

namespace twinrail::runtime {

/// Not a vector, because a receive's buffer may be huge and stay nearly unused.
using OwnBytes = std::unique_ptr<std::byte[]>;

/// Carries out a provider's sends and receives on a session, and turns their ends into completions.
class Messenger {
public:
  struct Ended {
    Completion completion;
    OwnBytes bytes; ///< What was received, if the program's memory is out of reach.
  };

  /// In a simulation the program's memory is in another process, so receives get buffers here.
  Messenger(Session& session, bool reaches_memory) : session_(session), reaches_memory_(reaches_memory) {}

  /// `bytes` are a send's, if the program's memory is out of reach.
  void execute(const Call& call, OwnBytes bytes);
  void on_complete(Session::Request& request) { complete_.push_back(&request); }
  /// Brings `ended` up to date. Call it after each turn and each call.
  void gather();
  /// The caller takes them out.
  std::vector<Ended>& ended() { return ended_; }
  /// An injected send has no completion to wait for, so the program is held up while one waits for a credit.
  bool is_backed_up() const { return injected_ != nullptr && session_.is_queued(*injected_); }
  /// Cancels the receives that are still posted.
  void close();

private:
  /// A buffer of `receive_many`.
  struct Batch {
    Call call;
    std::uint64_t used = 0;
    std::size_t open_receives = 0;

    bool is_full() const { return call.size - used < std::max<std::uint64_t>(call.least_room, 1); }
  };
  using Batches = std::list<Batch>;

  /// What is kept beside a session's request.
  struct Transfer {
    Completion completion;
    bool wants_completion = false;
    OwnBytes bytes;
    std::optional<Batches::iterator> batch;
    Session::Request* receive = nullptr; ///< While the program can name it by its context.
  };

  static scenarios::Operation operation_for(const Call& call);
  Transfer& track(const Session::Request& request, const Call& call, OwnBytes bytes);
  OwnBytes room_for(const Call& call) const;
  void send(const Call& call, OwnBytes bytes);
  Session::Request& receive(const Call& call);
  void remember(const void* context, Session::Request& receive);
  Session::Request* find_receive(const void* context);
  void peek(const Call& call);
  void fetch(const Call& call);
  void cancel(const Call& call);
  void fill_batches();
  void finish(Session::Request& request);

  Session& session_;
  bool reaches_memory_;
  std::vector<Transfer> transfers_;                          ///< By the request's index.
  core::FlatMap<std::uint64_t, Session::Request*> receives_; ///< By the program's context.
  bool is_indexed_ = false;
  Batches batches_;
  const Session::Request* injected_ = nullptr;
  std::vector<Session::Request*> complete_;
  std::vector<Ended> ended_;
};

} // namespace twinrail::runtime
