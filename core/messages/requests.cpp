#include "core/messages/requests.hpp"

#include <map>
#include <stdexcept>

namespace twinrail::core {

SendRequest& RequestTable::take_over(SendRequest& request) {
  PayloadCopy copy;
  const Bytes bytes = copy.assign(request.buffer, 0, request.buffer.size());
  SendRequest& heir = new_send(request.envelope, {bytes.data, bytes.size}, SendMode::standard, 0);
  heir.copy = std::move(copy);
  heir.status = request.status;
  heir.state = Request::State::active;
  heir.phase = SendRequest::Phase::queued;
  heir.detached = true;
  buffered_bytes_ += bytes.size;
  complete(request, Error::none);
  return heir;
}

void RequestTable::complete(Request& request, Error error) {
  assert(request.state == Request::State::active);
  if (request.detached) [[unlikely]] {
    release(request);
    return;
  }
  request.status.error = error;
  request.state = Request::State::complete;
  completed_.push_back(request);
}

const Status& RequestTable::collect(Request& request) {
  completed_.remove(request);
  release(request);
  return request.status;
}

void RequestTable::detach(Request& request) {
  request.detached = true;
  if (request.state == Request::State::complete) completed_.remove(request);
  if (request.state != Request::State::active) release(request);
}

Request& RequestTable::get(RequestId id) const {
  Request* request =
      id.is_send != 0 ? static_cast<Request*>(sends_.find(id.index)) : receives_.find(id.index);
  if (request == nullptr || request->generation != id.generation || request->detached) {
    throw std::invalid_argument("the request has been collected or freed");
  }
  return *request;
}

void RequestTable::release(Request& request) {
  request.state = Request::State::free;
  ++request.generation;
  if (!request.is_send) {
    receives_.release(static_cast<ReceiveRequest&>(request));
    return;
  }
  auto& send = static_cast<SendRequest&>(request);
  if (send.copy) drop_copy(send);
  sends_.release(send);
}

void RequestTable::drop_copy(SendRequest& send) {
  buffered_bytes_ -= send.buffer.size();
  send.copy.reset();
}

// Fingerprints. A recycled request keeps its old contents, so only the members of its present phase count.

void Request::add_to(Fingerprint& fingerprint) const {
  fingerprint.add(index, state, detached, envelope, status.cookie);
}

void SendRequest::add_to(Fingerprint& fingerprint) const {
  Request::add_to(fingerprint);
  fingerprint.add(mode, phase, buffer.size(), status.ordinal, status.immediate);
  if (phase != Phase::queued) fingerprint.add(open_frames);
  if (phase < Phase::awaiting_match) return;
  const Rendezvous& its = rendezvous;
  fingerprint.add(its.next_offset, its.accepted, its.receive_handle, its.remote_address, its.remote_keys,
                  its.local_keys, its.in_pipeline, its.last_was_get.to_ulong());
  for (const Rendezvous::Range& range : its.cut_off) fingerprint.add(range.offset, range.length);
}

void ReceiveRequest::add_to(Fingerprint& fingerprint) const {
  Request::add_to(fingerprint);
  fingerprint.add(is_probe, phase, ignore, buffer.size());
  if (phase == Phase::posted) return;
  fingerprint.add(status.envelope, status.length, status.ordinal, status.immediate);
  if (phase == Phase::filling) fingerprint.add(took_copy, accepted, missing, keys);
}

void RequestTable::add_to(Fingerprint& fingerprint) const {
  const auto add_all = [&](const auto& slab) {
    slab.for_each([&](const auto& request) {
      if (request.state != Request::State::free) fingerprint.add(request);
    });
    // Indices travel as handles, so it matters which is reused next.
    slab.for_each_free([&](const Request& request) { fingerprint.add(request.index); });
    fingerprint.add(slab.in_use());
  };
  add_all(sends_);
  add_all(receives_);

  std::map<std::uint64_t, std::uint32_t> in_posting_order;
  receives_.for_each([&](const ReceiveRequest& receive) {
    if (receive.state == Request::State::active && receive.phase == ReceiveRequest::Phase::posted)
      in_posting_order[receive.posting_number] = receive.index;
  });
  for (const auto& entry : in_posting_order) fingerprint.add(entry.second);
}

} // namespace twinrail::core
