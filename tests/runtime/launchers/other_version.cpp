// Joins a job as a later twinrail would, whose first words are its version.

#include "backends/launch/launcher.hpp"

int main() {
  twinrail::backends::join_by_pmix()->exchange("twinrail 9.0.0 with wire format 7", std::chrono::seconds(60));
}
