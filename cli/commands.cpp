// What all commands share.

#include "cli/commands.hpp"

#include <sched.h>

#include "twinrail/errors.hpp"

namespace twinrail::cli {

unsigned available_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? static_cast<unsigned>(CPU_COUNT(&allowed))
                                                              : 1;
}

ExitStatus guarded(const Console& console, const std::function<ExitStatus()>& action) {
  const auto complain = [&](const std::exception& error, ExitStatus status) {
    // Under a launcher, one rank speaks for all.
    if (*error.what() != '\0') console.err << std::string("twinrail: ") + error.what() + '\n';
    return status;
  };
  try {
    const ExitStatus status = action();
    if (!console.out.flush())
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    return status;
  } catch (const InputError& error) {
    return complain(error, ExitStatus::bad_input);
  } catch (const Unavailable& error) {
    return complain(error, ExitStatus::unavailable);
  } catch (const std::bad_alloc&) {
    return complain(
        std::runtime_error("out of memory; raise the limit (ulimit -v), or make the input smaller"),
        ExitStatus::internal_failure);
  } catch (const std::exception& error) {
    return complain(error, ExitStatus::internal_failure);
  }
}

} // namespace twinrail::cli
