#include "core/messages/requests.hpp"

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
  request.state = Request::State::idle;
  if (!request.persistent) release(request);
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

} // namespace twinrail::core
