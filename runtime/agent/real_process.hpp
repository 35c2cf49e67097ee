#pragma once

#include "runtime/program/calls.hpp"

namespace twinrail::runtime {

/// Opens the rails and the session of a rank inside its MPI process. See `twinrail_open_rails`.
CallServer& open_real_process(const char* rank_file);

} // namespace twinrail::runtime
