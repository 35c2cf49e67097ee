// Reads, lists, replays and analyses anything. Checksums would stop nearly every mutant of a file, so most
// mutations are made inside one block, which is then compressed and summed again.

#include <sstream>

#include "reports/listing/listing.hpp"
#include "reports/timeline/charts.hpp"
#include "reports/timeline/perfetto.hpp"
#include "runtime/session/endpoint_config.hpp"
#include "studies/analysis/trace_analysis.hpp"
#include "trace/exact_replay.hpp"
#include "twinrail/errors.hpp"

namespace {

using namespace twinrail;
using namespace trace;
using namespace reports::listing;

/// The file with the contents of one block changed by `mutate`; empty if it has no sound block there.
std::string with_block_changed(std::string_view file, unsigned choice, auto mutate) {
  std::vector<std::string_view> blocks;
  BlockHead head;
  const std::string_view first_line = file.substr(0, file.find('\n') + 1);
  for (std::string_view rest = file.substr(first_line.size()); whole_blocks(rest) > 0;
       rest.remove_prefix(blocks.back().size())) {
    std::memcpy(static_cast<void*>(&head), rest.data(), sizeof(head));
    blocks.push_back(rest.substr(0, sizeof(head) + head.size));
  }
  if (blocks.empty()) return "";

  std::string_view& chosen = blocks[choice % blocks.size()];
  std::memcpy(static_cast<void*>(&head), chosen.data(), sizeof(head));
  std::string contents;
  try {
    decompress(chosen.substr(sizeof(head)), largest_event_block, contents);
  } catch (const BadTrace&) {
    return "";
  }
  mutate(contents);
  Compressor compressor;
  chosen = compressor.block(head, {reinterpret_cast<const std::byte*>(contents.data()), contents.size()});
  std::string changed(first_line);
  for (const std::string_view block : blocks) changed += block;
  return changed;
}

void analyse(const runtime::StoredTrace& stored) {
  const studies::TraceAnalysis analysis = studies::analyse_trace(stored, {});
  const auto& history = analysis.history;
  const auto& result = analysis.result;
  const auto breakdown = break_down(history, result);
  charts_over_time(history, {core::Time(), history.end});
  message_charts_of(history, reports::timeline::Slowdowns(history.messages.size()));
  link_charts_of(history, result, {core::Time(), history.end}, history.end);
  diagram_of(history, breakdown, result, 50);
  if (history.setup.ranks < 100) to_perfetto(history, {});
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  const std::string changed =
      with_block_changed({reinterpret_cast<const char*>(data), size}, seed / 8, [](std::string& contents) {
        const std::size_t used = contents.size();
        contents.resize(used + 64);
        contents.resize(
            LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(contents.data()), used, contents.size()));
      });
  if (seed % 8 == 0 || changed.empty() || changed.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::copy(changed.begin(), changed.end(), data);
  return changed.size();
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(reinterpret_cast<const char*>(data), size);
  try {
    const runtime::StoredTrace stored(std::make_unique<std::istringstream>(input), "fuzz.trace");
    const auto describe = [&](const NamedEvent& told) { return !to_text(told, stored.setting).empty(); };
    if (size % 3 == 0) analyse(stored);
    replay_exactly(stored.trace, stored.scenario.ranks,
                   [&](core::Rank rank) { return runtime::endpoint_config(stored.scenario, rank); });
    list(stored.trace, stored.setting,
         size % 2 == 0 ? Filter{.message = MessageName{0, 1}}
                       : Filter{.kinds = {"transmit", "arrive", "connect"}},
         describe);
  } catch (const BadTrace&) {
  } catch (const InputError&) {}
  return 0;
}
// NOLINTEND(readability-identifier-naming)
