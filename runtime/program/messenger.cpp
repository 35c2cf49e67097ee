#include "runtime/program/messenger.hpp"

namespace twinrail::runtime {
namespace {

/// Untagged messages never match tagged receives. MPICH's active messages are such.
constexpr core::Context untagged_context = 1;

std::uint64_t key_of(const void* context) { return reinterpret_cast<std::uintptr_t>(context); }

void begin_completion(Completion& completion, const Call& call) {
  completion.context = call.context;
  completion.is_send = call.verb == Call::Verb::send;
  completion.is_tagged = call.is_tagged;
  completion.address = call.address;
}

void describe(Completion& completion, const core::Status& status, std::uint64_t room) {
  static_assert(static_cast<int>(Completion::Error::cancelled) == static_cast<int>(core::Error::cancelled));
  completion.error = static_cast<Completion::Error>(status.error);
  if (!got_message(status)) return;
  completion.size = std::min(status.length, room);
  completion.cut_off = status.length - completion.size;
  completion.tag = status.envelope.tag;
  completion.immediate = status.immediate;
}

} // namespace

scenarios::Operation Messenger::operation_for(const Call& call) {
  return {
      .verb = call.verb == Call::Verb::send ? scenarios::Verb::isend : scenarios::Verb::irecv,
      .envelope = {call.peer, call.tag & ~call.ignore, call.is_tagged ? core::Context{0} : untagged_context},
      .size = call.size,
      .step = static_cast<std::uint32_t>(call.function),
      .data = call.address,
      .ignore = call.ignore,
      .immediate = call.immediate};
}

void Messenger::execute(const Call& call, OwnBytes bytes) {
  switch (call.verb) {
  case Call::Verb::send: return send(call, std::move(bytes));
  case Call::Verb::receive: return remember(call.context, receive(call));
  case Call::Verb::receive_many: return batches_.push_back({call});
  case Call::Verb::fetch: return fetch(call);
  case Call::Verb::cancel: return cancel(call);
  default: return peek(call);
  }
}

Messenger::Transfer& Messenger::track(const Session::Request& request, const Call& call, OwnBytes bytes) {
  if (transfers_.size() <= request.index) transfers_.resize(request.index + 1);
  Transfer& transfer = transfers_[request.index];
  transfer.completion = {};
  begin_completion(transfer.completion, call);
  transfer.wants_completion = call.wants_completion;
  transfer.bytes = std::move(bytes);
  transfer.batch.reset();
  return transfer;
}

OwnBytes Messenger::room_for(const Call& call) const {
  return reaches_memory_ ? nullptr : std::make_unique_for_overwrite<std::byte[]>(call.size);
}

void Messenger::send(const Call& call, OwnBytes bytes) {
  scenarios::Operation operation = operation_for(call);
  if (bytes) operation.data = bytes.get();
  const Session::Request* request = session_.send_or_hold(operation, [&] {
    if (!bytes && call.must_copy) {
      bytes = std::make_unique_for_overwrite<std::byte[]>(call.size);
      core::copy_bytes({call.address, call.size}, bytes.get());
    }
    return bytes ? bytes.get() : call.address;
  });
  if (request != nullptr) {
    track(*request, call, std::move(bytes));
    if (!call.wants_completion) injected_ = request;
  } else if (call.wants_completion) {
    Completion& completion = ended_.emplace_back().completion;
    begin_completion(completion, call);
    describe(completion, {.envelope = operation.envelope, .length = call.size, .immediate = call.immediate},
             call.size);
  }
}

Session::Request& Messenger::receive(const Call& call) {
  scenarios::Operation operation = operation_for(call);
  OwnBytes room = room_for(call);
  if (room) operation.data = room.get();
  Session::Request& request = session_.post_and_hold(operation);
  track(request, call, std::move(room));
  return request;
}

void Messenger::remember(const void* context, Session::Request& receive) {
  transfers_[receive.index].receive = &receive;
  if (is_indexed_) receives_[key_of(context)] = &receive;
}

/// Most programs never cancel or claim, so receives are indexed only from the first time that one does.
Session::Request* Messenger::find_receive(const void* context) {
  if (!std::exchange(is_indexed_, true)) {
    for (const Transfer& transfer : transfers_) {
      if (transfer.receive != nullptr) receives_[key_of(transfer.completion.context)] = transfer.receive;
    }
  }
  Session::Request* const* found = receives_.find(key_of(context));
  return found != nullptr ? *found : nullptr;
}

void Messenger::peek(const Call& call) {
  const scenarios::Operation operation = operation_for(call);
  Completion completion{.context = call.context, .error = Completion::Error::no_message, .is_peek = true};
  if (const auto found = session_.try_probe(operation.envelope, operation.ignore)) {
    describe(completion, *found, found->length);
    if (call.verb == Call::Verb::claim) {
      Session::Request& claimed = session_.claim(operation);
      track(claimed, call, nullptr);
      remember(call.context, claimed);
    }
  }
  ended_.push_back({completion});
}

void Messenger::fetch(const Call& call) {
  Session::Request* claimed = find_receive(call.context);
  if (claimed == nullptr) throw std::invalid_argument("the MPI asks for a message that it has not claimed");
  const Transfer& transfer = track(*claimed, call, room_for(call));
  session_.fetch(*claimed, {transfer.bytes ? transfer.bytes.get() : call.address, call.size});
}

void Messenger::cancel(const Call& call) {
  if (Session::Request* posted = find_receive(call.context)) session_.cancel(*posted);
  const auto batch =
      std::ranges::find(batches_, call.context, [](const Batch& each) { return each.call.context; });
  if (batch == batches_.end() || batch->is_full()) return;
  // If messages are still arriving in it, the last of them gives it back.
  batch->used = batch->call.size;
  if (batch->open_receives > 0) return;
  ended_.push_back({{.context = call.context,
                     .error = Completion::Error::cancelled,
                     .is_tagged = false,
                     .is_one_of_many = true}});
  batches_.erase(batch);
}

void Messenger::close() {
  for (const Transfer& transfer : transfers_) {
    if (transfer.receive != nullptr) session_.cancel(*transfer.receive);
  }
  for (Batch& batch : batches_) batch.used = batch.call.size;
}

/// Gives each untagged message that has arrived a receive of just its size, in the first batch with room.
void Messenger::fill_batches() {
  for (auto batch = batches_.begin(); batch != batches_.end(); ++batch) {
    while (!batch->is_full()) {
      const auto found = session_.try_probe({core::any_source, 0, untagged_context});
      if (!found) return;
      Call part = batch->call;
      part.peer = found->envelope.peer;
      part.address += batch->used;
      part.size = std::min(found->length, part.size - batch->used);
      constexpr std::uint64_t alignment = 8;
      batch->used = std::min(batch->used + backends::round_up(part.size, alignment), batch->call.size);
      ++batch->open_receives;
      const std::uint32_t index = receive(part).index;
      transfers_[index].batch = batch;
    }
  }
}

void Messenger::gather() {
  if (!batches_.empty()) fill_batches();
  if (complete_.empty()) return;
  session_.check_completed();
  for (Session::Request* request : complete_) finish(*request);
  complete_.clear();
}

void Messenger::finish(Session::Request& request) {
  Transfer& transfer = transfers_[request.index];
  Completion& completion = transfer.completion;
  describe(completion, request.status, request.room);
  if (transfer.batch) {
    const Batches::iterator batch = *transfer.batch;
    completion.is_one_of_many = true;
    completion.is_last = --batch->open_receives == 0 && batch->is_full();
    if (completion.is_last) batches_.erase(batch);
  } else if (std::exchange(transfer.receive, nullptr) != nullptr && is_indexed_) {
    receives_.erase(key_of(completion.context));
  }
  if (injected_ == &request) injected_ = nullptr;
  if (transfer.wants_completion)
    ended_.push_back({completion, completion.is_send ? nullptr : std::move(transfer.bytes)});
  transfer.bytes.reset();
  session_.release(request);
}

} // namespace twinrail::runtime
