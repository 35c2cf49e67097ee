#pragma once

// What twinrail and a rank's agent say to each other. The agent is the process that the launcher starts. It
// runs the MPI program as its child, so it can tell how that ended, on whichever node.

#include <filesystem>

#include "backends/posix/byte_stream.hpp"
#include "runtime/mpirun/rank_file.hpp"

namespace twinrail::runtime {

/// Holds the job's key, twinrail's address and port on the network, and the path of its socket. Open MPI
/// passes variables with this prefix on to other nodes, and other launchers pass on all.
inline constexpr const char* job_variable = "OMPI_TWINRAIL_JOB";

struct AgentMessage {
  enum class Type : std::uint8_t {
    // To twinrail.
    rank_info,
    trace_blocks,
    result,
    ending,
    // To the agent.
    argument,
    setting, ///< NAME=VALUE, for the program's environment.
    scenario,
    plan, ///< The last before the program starts.
    pass,
    stop,
    // Both ways.
    memory,
    news,
  };

  static std::optional<AgentMessage> receive(backends::ByteStream& from) {
    const auto type = from.get<Type>();
    const auto size = from.get<std::uint64_t>();
    if (!type || !size) return std::nullopt;
    AgentMessage message{*type, std::string(*size, '\0')};
    return from.read(message.body.data(), *size) ? std::optional(std::move(message)) : std::nullopt;
  }
  template <class Plain> static AgentMessage of(Type type, const Plain& value) {
    return {type, std::string(reinterpret_cast<const char*>(&value), sizeof(value))};
  }

  void send(backends::ByteStream& to) const {
    to.put(type);
    to.put(std::uint64_t{body.size()});
    to.write(body.data(), body.size());
    to.flush();
  }
  /// The struct that the body begins with.
  template <class Plain> Plain as() const {
    Plain value;
    body.copy(reinterpret_cast<char*>(&value), sizeof(value));
    return value;
  }

  Type type{};
  std::string body;
};

/// How a rank's program has ended.
struct Ending {
  Stage stage{};
  int wait_status = 0;
  bool is_known = true; ///< False if the agent vanished.
  FixedText<1024> last_words;

  /// Whether it ended before its part in the run was over, and not because twinrail ended it.
  bool is_early() const { return stage < Stage::finalized; }
  /// Such as "exited with status 3". Empty if nothing was wrong.
  std::string complaint() const;
};

/// The shared library's own file.
std::filesystem::path library_path();
/// Where the agent and the provider are, beside the library.
inline std::filesystem::path mpi_folder() { return library_path().parent_path() / "twinrail-mpi"; }

} // namespace twinrail::runtime
