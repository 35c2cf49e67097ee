#pragma once

// Open MPI's mca-params.conf, in and out.

#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

class McaFile {
public:
  /// Throws InputError.
  McaFile(std::string_view text, const std::string& origin);

  /// Sets what the file says of the components that stand for this kind of rail.
  void apply(RailKind kind, core::RailParameters& parameters);
  /// The protocol keys that `apply` has set.
  const std::set<std::string>& keys_set() const { return keys_set_; }
  /// Says which of its parameters no call of `apply` has used.
  std::string note() const;

private:
  struct Entry {
    std::string value;
    std::uint32_t line = 0;
    bool is_used = false;
  };
  class Reader;

  std::string origin_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> keys_set_;
};

/// The scenario's protocol parameters. Comments list those that have no equivalent.
std::string to_mca(const Scenario& scenario);

} // namespace twinrail::scenarios
