// Every parser of users' text. The first byte says which, so that one run covers them all.

#include "scenarios/format/load.hpp"
#include "scenarios/format/mca_file.hpp"
#include "scenarios/format/tables.hpp"
#include "studies/calibrate/calibrate.hpp"
#include "twinrail/errors.hpp"

namespace {

using namespace twinrail;
using namespace scenarios;

void require(bool holds) {
  if (!holds) std::abort();
}

class Ticking final : public Clock {
  core::Time now() override { return time_ += std::chrono::seconds(1); }
  core::Time time_{};
};

/// Plays a few ranks as if every operation ended at once.
void play(const Schedule& schedule) {
  Ticking clock;
  for (core::Rank rank = 0; rank < std::min(schedule.ranks, 8); ++rank) {
    Program program = schedule.program(rank, clock, 1e9);
    for (int steps = 0; const Operation* operation = steps < 10'000 ? program.next() : nullptr; ++steps) {
      if (!is_send(operation->verb) && !is_receive(operation->verb)) continue;
      require(operation->envelope.peer < schedule.ranks &&
              operation->envelope.peer >= (is_send(operation->verb) ? 0 : -1));
      require(operation->size <= schedule.demand.largest_buffer &&
              !schedule.place_of(rank, operation->step).empty());
      if (operation->receipts != nullptr)
        operation->receipts->statuses.push_back({.envelope = operation->envelope, .cookie = operation->step});
    }
  }
}

void read_scenario(const std::string& text) {
  // The fuzzer is not to open files.
  for (const char* key : {"extends", "file", "profile", "platform", "hwloc", "sizes\": \"", "\\u"}) {
    if (text.find(key) != std::string::npos) return;
  }
  const std::string resolved = resolved_json(parse_scenario(text));
  try {
    parse_scenario(resolved);
  } catch (const InputError&) {
    std::abort();
  }
}

void read(char kind, const std::string& text) {
  switch (kind) {
  case 'g': return play(*parse_goal({"a", text}));
  case 'c': return play(*parse_connection_matrix({"a", text}));
  case 't': return play(*parse_smpi({{"a", text}}));
  case 'd': {
    const SizeDistribution sizes = parse_size_distribution(text, "a", 1);
    for (const double fraction : {0.0, 0.3, 1 - 0x1p-53}) require(sizes.size_at(fraction) <= sizes.largest());
    return require(sizes.mean() > 0);
  }
  case 'm': {
    McaFile file(text, "a");
    core::RailParameters parameters;
    const Document nothing_stated("{}", "a");
    for (const RailKind kind : {RailKind::shm, RailKind::verbs, RailKind::ofi}) {
      RailSpec rail;
      rail.kind = kind;
      file.apply(nothing_stated.root(), rail, parameters);
    }
    return require(!file.note().empty());
  }
  case 'o': return require(!studies::parse_benchmarks(text, "a").rows.empty());
  case 'x': return require(!parse_hwloc(text, "a", models::Binding::socket).seats.empty());
  case 'p':
    if (text.find("extends") == std::string::npos)
      require(parse_profile(text, "a").costs.copied.gap.at(1000) >= core::Time());
    return;
  case 's': return read_scenario(text);
  default: return;
  }
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    if (size > 0) read(data[0], {data + 1, size - 1});
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
