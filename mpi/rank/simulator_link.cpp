#include "mpi/rank/simulator_link.hpp"

namespace twinrail::mpi {

SimulatorLink::SimulatorLink(backends::ByteStream stream, runtime::Hello hello) : stream_(std::move(stream)) {
  hello.process_id = getpid();
  stream_.put(hello);
  stream_.flush();
}

std::span<const runtime::Completion> SimulatorLink::serve(const runtime::Call& call) {
  stream_.put(call);
  if (call.verb == runtime::Call::Verb::send) stream_.write(call.address, call.size);
  now_ += call.elapsed;
  has_unanswered_calls_ = !call.is_answered();
  if (has_unanswered_calls_) return {};

  stream_.flush();
  runtime::Answer answer;
  bool is_whole = stream_.read(&answer, sizeof(answer));
  now_ = answer.now;
  completions_.resize(answer.completions);
  for (runtime::Completion& completion : completions_) {
    is_whole = is_whole && stream_.read(&completion, sizeof(completion)) &&
               stream_.read(completion.address, completion.bytes_received());
  }
  // The simulation has ended without this rank.
  if (!is_whole) _exit(1);
  return completions_;
}

} // namespace twinrail::mpi
