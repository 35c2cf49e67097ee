// libfabric has many forms of send and receive. Each becomes one Call.

#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include "mpi/provider/objects.hpp"
#include "mpi/rank/rank.hpp"

namespace twinrail::mpi {
namespace {

using std::size_t;
using std::uint64_t;

struct Endpoint {
  fid_ep base;
  const AddressVector* addresses = nullptr;
  uint64_t send_flags = 0;
  uint64_t receive_flags = 0;
  uint64_t always = 0; ///< FI_COMPLETION, unless completions are selective.
  size_t least_room = inject_size;
};

Endpoint& own(auto* object) { return *reinterpret_cast<Endpoint*>(object); }

/// False if the address is unknown.
bool aim(Call& call, const Endpoint& endpoint, fi_addr_t address) {
  if (address == FI_ADDR_UNSPEC) return call.verb != Call::Verb::send;
  if (endpoint.addresses == nullptr || !endpoint.addresses->has(address)) return false;
  call.peer = static_cast<core::Rank>(endpoint.addresses->names[address]);
  return true;
}

Call call_for(Call::Verb verb, const fi_msg_tagged& message, uint64_t flags) {
  return {.verb = verb,
          .is_tagged = (flags & FI_TAGGED) != 0,
          .wants_completion = (flags & FI_COMPLETION) != 0,
          .tag = static_cast<core::WideTag>(message.tag),
          .context = message.context,
          .address = message.iov_count > 0 ? static_cast<std::byte*>(message.msg_iov->iov_base) : nullptr,
          .size = message.iov_count > 0 ? message.msg_iov->iov_len : 0};
}

ssize_t send_message(const Endpoint& endpoint, const fi_msg_tagged& message, uint64_t flags) {
  Call call = call_for(Call::Verb::send, message, flags);
  // The tag of all ones is the core's any_tag. No MPI uses it.
  if (!aim(call, endpoint, message.addr) || call.tag == core::any_tag) return -FI_EINVAL;
  call.immediate = (flags & FI_REMOTE_CQ_DATA) != 0 ? message.data : 0;
  call.must_copy = (flags & FI_INJECT) != 0 || message.iov_count > 1;

  // MPICH gives an active message's header and data apart, whatever iov_limit says.
  std::vector<std::byte> gathered;
  for (size_t i = 0; message.iov_count > 1 && i < message.iov_count; ++i) {
    const auto* part = static_cast<const std::byte*>(message.msg_iov[i].iov_base);
    gathered.insert(gathered.end(), part, part + message.msg_iov[i].iov_len);
    call.address = gathered.data();
    call.size = gathered.size();
  }
  Rank::known()->post(call);
  return 0;
}

ssize_t receive_message(const Endpoint& endpoint, const fi_msg_tagged& message, uint64_t flags) {
  using enum Call::Verb;
  const bool claims = (flags & FI_CLAIM) != 0;
  const Call::Verb verb = (flags & FI_PEEK) != 0         ? (claims ? claim : peek)
                          : claims                       ? fetch
                          : (flags & FI_MULTI_RECV) != 0 ? receive_many
                                                         : receive;
  Call call = call_for(verb, message, flags | (verb != receive ? FI_COMPLETION : 0));
  call.ignore = static_cast<core::WideTag>(message.ignore);
  call.least_room = endpoint.least_room;
  // A fetch names its message by the context alone.
  const bool is_valid =
      verb == fetch || (aim(call, endpoint, message.addr) && (call.tag & ~call.ignore) != core::any_tag);
  if (!is_valid || message.iov_count > 1 || (flags & FI_DISCARD) != 0) return -FI_EINVAL;
  Rank::known()->post(call);
  return 0;
}

ssize_t send_buffer(fid_ep* ep, const void* data, size_t size, fi_addr_t to, uint64_t tag, uint64_t immediate,
                    void* context, uint64_t flags) {
  const iovec range{const_cast<void*>(data), size};
  if ((flags & FI_INJECT) == 0) flags |= own(ep).send_flags | own(ep).always;
  return send_message(own(ep), {&range, nullptr, 1, to, tag, 0, context, immediate},
                      flags | FI_REMOTE_CQ_DATA);
}

ssize_t receive_buffer(fid_ep* ep, void* data, size_t size, fi_addr_t from, uint64_t tag, uint64_t ignore,
                       void* context, uint64_t flags) {
  const iovec range{data, size};
  return receive_message(own(ep), {&range, nullptr, 1, from, tag, ignore, context},
                         flags | own(ep).receive_flags | own(ep).always);
}

fi_msg_tagged with_no_tag(const fi_msg& message) {
  return {message.msg_iov, nullptr, message.iov_count, message.addr, 0, 0, message.context, message.data};
}

// The `void*` and `void**` without names are memory descriptors, which the provider does not need.
// NOLINTNEXTLINE(cert-err58-cpp): it takes the lambdas' bodies for a part of the initialisation.
fi_ops_tagged tagged_operations{
    .size = sizeof(fi_ops_tagged),
    .recv =
        [](fid_ep* ep, void* data, size_t size, void*, fi_addr_t from, uint64_t tag, uint64_t ignore,
           void* context) { return receive_buffer(ep, data, size, from, tag, ignore, context, FI_TAGGED); },
    .recvv = not_offered,
    .recvmsg =
        [](fid_ep* ep, const fi_msg_tagged* message, uint64_t flags) {
          return receive_message(own(ep), *message, flags | FI_TAGGED | own(ep).always);
        },
    .send = [](fid_ep* ep, const void* data, size_t size, void*, fi_addr_t to, uint64_t tag,
               void* context) { return send_buffer(ep, data, size, to, tag, 0, context, FI_TAGGED); },
    .sendv =
        [](fid_ep* ep, const iovec* ranges, void**, size_t count, fi_addr_t to, uint64_t tag, void* context) {
          return send_message(own(ep), {ranges, nullptr, count, to, tag, 0, context},
                              FI_TAGGED | own(ep).send_flags | own(ep).always);
        },
    .sendmsg =
        [](fid_ep* ep, const fi_msg_tagged* message, uint64_t flags) {
          return send_message(own(ep), *message, flags | FI_TAGGED | own(ep).always);
        },
    .inject =
        [](fid_ep* ep, const void* data, size_t size, fi_addr_t to, uint64_t tag) {
          return send_buffer(ep, data, size, to, tag, 0, nullptr, FI_TAGGED | FI_INJECT);
        },
    .senddata =
        [](fid_ep* ep, const void* data, size_t size, void*, uint64_t immediate, fi_addr_t to, uint64_t tag,
           void* context) { return send_buffer(ep, data, size, to, tag, immediate, context, FI_TAGGED); },
    .injectdata =
        [](fid_ep* ep, const void* data, size_t size, uint64_t immediate, fi_addr_t to, uint64_t tag) {
          return send_buffer(ep, data, size, to, tag, immediate, nullptr, FI_TAGGED | FI_INJECT);
        }};

// NOLINTNEXTLINE(cert-err58-cpp): it takes the lambdas' bodies for a part of the initialisation.
fi_ops_msg untagged_operations{
    .size = sizeof(fi_ops_msg),
    .recv = [](fid_ep* ep, void* data, size_t size, void*, fi_addr_t from,
               void* context) { return receive_buffer(ep, data, size, from, 0, 0, context, 0); },
    .recvv = not_offered,
    .recvmsg =
        [](fid_ep* ep, const fi_msg* message, uint64_t flags) {
          return receive_message(own(ep), with_no_tag(*message), flags | own(ep).always);
        },
    .send = [](fid_ep* ep, const void* data, size_t size, void*, fi_addr_t to,
               void* context) { return send_buffer(ep, data, size, to, 0, 0, context, 0); },
    .sendv =
        [](fid_ep* ep, const iovec* ranges, void**, size_t count, fi_addr_t to, void* context) {
          return send_message(own(ep), {ranges, nullptr, count, to, 0, 0, context},
                              own(ep).send_flags | own(ep).always);
        },
    .sendmsg =
        [](fid_ep* ep, const fi_msg* message, uint64_t flags) {
          return send_message(own(ep), with_no_tag(*message), flags | own(ep).always);
        },
    .inject = [](fid_ep* ep, const void* data, size_t size,
                 fi_addr_t to) { return send_buffer(ep, data, size, to, 0, 0, nullptr, FI_INJECT); },
    .senddata = not_offered,
    .injectdata = not_offered};

ssize_t cancel_receive(fid* /*endpoint*/, void* context) {
  Rank::known()->post({.verb = Call::Verb::cancel, .context = context});
  return 0;
}

int set_option(fid* endpoint, int level, int option, const void* value, size_t /*size*/) {
  if (level != FI_OPT_ENDPOINT || option != FI_OPT_MIN_MULTI_RECV) return -FI_ENOPROTOOPT;
  own(endpoint).least_room = *static_cast<const size_t*>(value);
  return 0;
}

fi_ops_ep endpoint_operations{.size = sizeof(fi_ops_ep),
                              .cancel = cancel_receive,
                              .getopt = [](fid* /*endpoint*/, int /*level*/, int /*option*/, void* /*value*/,
                                           size_t* /*size*/) { return -FI_ENOPROTOOPT; },
                              .setopt = set_option,
                              .tx_ctx = not_offered,
                              .rx_ctx = not_offered};

int get_name(fid* /*endpoint*/, void* name, size_t* size) {
  const Name rank = Rank::known()->number();
  if (std::exchange(*size, sizeof(rank)) < sizeof(rank)) return -FI_ETOOSMALL;
  std::memcpy(name, &rank, sizeof(rank));
  return 0;
}

fi_ops_cm naming_operations{.size = sizeof(fi_ops_cm), .setname = not_offered, .getname = get_name};

int bind_to_endpoint(fid* endpoint, fid* other, uint64_t flags) {
  if (other->fclass == FI_CLASS_AV) own(endpoint).addresses = reinterpret_cast<const AddressVector*>(other);
  if (other->fclass == FI_CLASS_CQ)
    own(endpoint).always = (flags & FI_SELECTIVE_COMPLETION) != 0 ? 0 : FI_COMPLETION;
  return 0;
}

// NOLINTNEXTLINE(cert-err58-cpp): it takes the lambdas' bodies for a part of the initialisation.
fi_ops object_operations{.size = sizeof(fi_ops),
                         .close =
                             [](fid* endpoint) {
                               delete &own(endpoint);
                               return 0;
                             },
                         .bind = bind_to_endpoint,
                         .control = [](fid* /*endpoint*/, int command,
                                       void* /*argument*/) { return command == FI_ENABLE ? 0 : -FI_ENOSYS; },
                         .ops_open = not_offered};

} // namespace

int open_endpoint(fid_domain* /*domain*/, fi_info* info, fid_ep** endpoint, void* context) {
  Rank::known()->on_endpoint_opened();
  const fid_ep base{.fid = {FI_CLASS_EP, context, &object_operations},
                    .ops = &endpoint_operations,
                    .cm = &naming_operations,
                    .msg = &untagged_operations,
                    .tagged = &tagged_operations};
  *endpoint = &(new Endpoint{base, nullptr, info->tx_attr->op_flags, info->rx_attr->op_flags})->base;
  return 0;
}

} // namespace twinrail::mpi
