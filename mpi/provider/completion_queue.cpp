#include "mpi/provider/objects.hpp"
#include "mpi/rank/rank.hpp"

namespace twinrail::mpi {
namespace {

using Error = Completion::Error;

fi_cq_tagged_entry entry_for(const Completion& completion) {
  std::uint64_t flags = completion.is_tagged ? FI_TAGGED : FI_MSG;
  flags |= completion.is_send ? FI_SEND : FI_RECV | FI_REMOTE_CQ_DATA;
  if (completion.is_one_of_many && completion.is_last) flags |= FI_MULTI_RECV;
  return {completion.context,   flags,
          completion.size,      completion.address,
          completion.immediate, static_cast<std::uint64_t>(completion.tag)};
}

ssize_t read_completions(fid_cq* /*queue*/, void* entries, std::size_t room) {
  std::size_t count = 0;
  const bool has_more = Rank::known()->poll([&](const Completion& completion) {
    if (count == room || completion.error != Error::none) return false;
    static_cast<fi_cq_tagged_entry*>(entries)[count++] = entry_for(completion);
    return true;
  });
  return count > 0 ? static_cast<ssize_t>(count) : has_more && room > 0 ? -FI_EAVAIL : -FI_EAGAIN;
}

ssize_t read_error(fid_cq* /*queue*/, fi_cq_err_entry* entry, std::uint64_t /*flags*/) {
  constexpr std::array<int, 5> codes{0, FI_ETRUNC, FI_EHOSTUNREACH, FI_ECANCELED, FI_ENOMSG};
  bool is_found = false;
  Rank::known()->poll([&](const Completion& completion) {
    if (is_found || completion.error == Error::none) return false;
    const fi_cq_tagged_entry plain = entry_for(completion);
    *entry = {
        plain.op_context, plain.flags, plain.len,          plain.buf,
        plain.data,       plain.tag,   completion.cut_off, codes[static_cast<std::size_t>(completion.error)]};
    return is_found = true;
  });
  return is_found ? 1 : -FI_EAGAIN;
}

fi_ops_cq queue_operations{.size = sizeof(fi_ops_cq),
                           .read = read_completions,
                           .readfrom = not_offered,
                           .readerr = read_error,
                           .sread = not_offered,
                           .sreadfrom = not_offered,
                           .signal = not_offered,
                           .strerror = [](fid_cq* /*queue*/, int /*error*/, const void* /*data*/,
                                          char* /*text*/,
                                          std::size_t /*size*/) { return "see twinrail's diagnosis"; }};

} // namespace

int open_completion_queue(fid_domain* /*domain*/, fi_cq_attr* attributes, fid_cq** queue, void* context) {
  if (attributes->format != FI_CQ_FORMAT_TAGGED) return -FI_ENOSYS;
  *queue = new fid_cq{{FI_CLASS_CQ, context, &plain_operations<fid_cq>}, &queue_operations};
  return 0;
}

} // namespace twinrail::mpi
