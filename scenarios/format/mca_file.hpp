#pragma once

#include "scenarios/format/document.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

class Lines;

/// Open MPI's mca-params.conf, or a file for its `--tune`.
class McaFile {
public:
  /// Throws InputError.
  McaFile(std::string_view text, const std::string& origin);

  /// Sets what the file says of the components that stand for this rail. The transport's settings that are
  /// `stated` stay.
  void apply(const Node& stated, RailSpec& rail, core::RailParameters& parameters);
  /// The keys that `apply` has set.
  const std::set<std::string>& keys_set() const { return keys_set_; }
  const std::map<std::string, McaParameter>& parameters() const { return parameters_; }
  /// Says which of its parameters no call of `apply` has used.
  std::string note() const;

private:
  class Reader;

  void read_assignment(const Lines& lines, std::string_view line);
  void read_options(const Lines& lines, const std::string& line);

  std::string origin_;
  int major_version_ = 4; ///< Of the Open MPI that it is for.
  std::map<std::string, McaParameter> parameters_;
  std::set<std::string> keys_set_;
};

} // namespace twinrail::scenarios
