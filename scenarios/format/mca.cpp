#include "scenarios/format/mca.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>

#include <charconv>
#include <sstream>

#include "reports/units.hpp"
#include "scenarios/format/tables.hpp"
#include "scenarios/text/quantity.hpp"
#include "scenarios/text/text_file.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

using core::RailParameters;

// Open MPI's limits include ob1's headers: the largest one, and that of a later fragment.
constexpr std::uint32_t largest_header = 56;
constexpr std::uint32_t fragment_header = 32;

/// The byte transfer layers that stand for a kind of rail. The last one wins, and is written.
std::vector<std::string_view> components_of(RailKind kind) {
  if (kind == RailKind::shm) return {"sm", "vader"};
  if (kind == RailKind::verbs) return {"openib"};
  if (kind == RailKind::sctp) return {"sctp"};
  if (kind == RailKind::ofi) return {"tcp", "ofi"};
  return {};
}

struct Equivalent {
  std::string_view name; ///< With {} for the component.
  std::string_view key;
  std::uint32_t RailParameters::*member;
  std::uint32_t header = 0;
  std::optional<RailKind> only_for;
};

constexpr auto equivalents = std::to_array<Equivalent>({
    {"btl_{}_eager_limit", "eager_limit", &RailParameters::eager_limit, largest_header},
    {"btl_{}_rndv_eager_limit", "first_fragment_size", &RailParameters::first_fragment_size},
    {"btl_{}_max_send_size", "fragment_size", &RailParameters::fragment_size, fragment_header},
    {"btl_{}_eager_rdma_num", "ring_slots", &RailParameters::ring_slots, 0, RailKind::verbs},
    {"btl_{}_eager_rdma_threshold", "ring_threshold", &RailParameters::ring_threshold, 0, RailKind::verbs},
    {"btl_{}_max_eager_rdma", "ring_peers", &RailParameters::ring_peers, 0, RailKind::verbs},
    {"btl_{}_fbox_threshold", "ring_threshold", &RailParameters::ring_threshold, 0, RailKind::shm},
    {"btl_{}_fbox_max", "ring_peers", &RailParameters::ring_peers, 0, RailKind::shm},
    {"pml_ob1_send_pipeline_depth", "pipeline_depth", &RailParameters::pipeline_depth},
});

// These three are no plain numbers.
constexpr std::string_view use_eager_rdma = "btl_openib_use_eager_rdma";
constexpr std::string_view receive_queues = "btl_openib_receive_queues";
constexpr std::string_view copy_mechanism = "btl_{}_single_copy_mechanism";

std::string name_for(std::string_view name, std::string_view component) {
  return fmt::format(fmt::runtime(name), component);
}

/// As Open MPI reads it: k, m and g count in 1024s.
std::optional<std::uint64_t> number_in(std::string_view text) {
  const bool is_hex = text.starts_with("0x");
  std::uint32_t number = 0;
  const auto [end, error] =
      std::from_chars(text.begin() + (is_hex ? 2 : 0), text.end(), number, is_hex ? 16 : 10);
  if (error != std::errc() || text.end() - end > 1) return std::nullopt;
  if (end == text.end()) return number;
  const std::size_t suffix = std::string_view("kKmMgG").find(*end);
  if (suffix == std::string_view::npos) return std::nullopt;
  return std::uint64_t{number} << (10 * (suffix / 2 + 1));
}

/// Those of the first queue, which takes the smallest messages.
std::optional<std::uint64_t> credits_in(const std::string& queues) {
  std::istringstream first(queues.substr(0, queues.find(':')));
  std::string type;
  std::getline(first, type, ',');
  std::vector<std::uint64_t> numbers;
  for (std::string field; std::getline(first, field, ',');) {
    const auto number = number_in(trim(field));
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  if (numbers.size() < 2 || (type != "P" && type != "S" && type != "X")) return std::nullopt;
  if (type == "P") return numbers[1];

  // A shared queue has no credits, but bounds each peer's outstanding sends.
  const std::uint64_t low_mark = numbers.size() > 2 ? numbers[2] : numbers[1] - numbers[1] / 4;
  return numbers.size() > 3 ? numbers[3] : std::max<std::uint64_t>(1, low_mark / 4);
}

/// Writes one rail's parameters, and takes them out of `unwritten`.
std::string lines_for(const RailSpec& rail, Json& unwritten, std::set<std::string>& names) {
  if (components_of(rail.kind).empty())
    return fmt::format("# Open MPI has no component for {}.\n", name_of(rail.kind));
  const RailParameters& own = rail.protocol;
  std::string lines;
  const auto write = [&](std::string_view pattern, std::string_view key, const auto& value) {
    const std::string name = name_for(pattern, components_of(rail.kind).back());
    const std::string line = fmt::format("{} = {}\n", name, value);
    // Open MPI has one value for all adapters of a kind, and the first rail's stands.
    if (names.insert(name).second) {
      lines += line;
      names.insert(line);
    }
    if (names.contains(line)) unwritten.erase(std::string(key));
  };

  for (const Equivalent& each : equivalents) {
    if (each.only_for.value_or(rail.kind) != rail.kind ||
        (each.member == &RailParameters::ring_slots && own.ring_slots == 0))
      continue;
    write(each.name, each.key, own.*each.member + each.header);
  }
  if (rail.kind == RailKind::shm) write(copy_mechanism, "single_copy", own.single_copy ? "cma" : "none");
  if (rail.kind != RailKind::verbs) return lines;

  write(use_eager_rdma, own.ring_slots == 0 ? "ring_slots" : "", own.ring_slots > 0 ? 1 : 0);
  const std::uint32_t small = own.eager_limit + largest_header;
  const std::uint32_t large = own.fragment_size + fragment_header;
  write(receive_queues, "receive_credits",
        fmt::format("P,{},{}", small, own.receive_credits) +
            (large > small ? fmt::format(":P,{},{}", large, own.receive_credits) : ""));
  return lines;
}

std::string without_equivalent(const Json& values) {
  std::string lines;
  for (const auto& [key, value] : values.items())
    lines += fmt::format("# No equivalent: {} = {}\n", key,
                         value.is_string() ? value.get<std::string>() : value.dump());
  return lines;
}

} // namespace

/// Lays one component's parameters over a rail's.
class McaFile::Reader {
public:
  Reader(McaFile& file, std::string_view component, RailParameters& parameters)
      : file_(file), component_(component), parameters_(parameters) {}

  void read(RailKind kind) {
    for (const Equivalent& each : equivalents) {
      if (each.only_for.value_or(kind) != kind || !find(each.name)) continue;
      const auto number = number_in(entry_->value);
      if (!number) fail("is no whole number; write it like 4096 or 4k");
      if (*number < each.header)
        fail(fmt::format("leaves no room for the header of {} bytes; raise it", each.header));
      set(each.key, *number - each.header);
    }
    if (kind == RailKind::shm && find(copy_mechanism))
      set("single_copy", is_on({"cma", "xpmem", "knem", "0", "1", "2"}, {"none", "emulated", "3", "4"}));
    if (kind != RailKind::verbs) return;

    if (find(use_eager_rdma) &&
        !is_on({"1", "-1", "true", "t", "yes", "y", "enabled"}, {"0", "false", "f", "no", "n", "disabled"}))
      set("ring_slots", 0U);
    if (!find(receive_queues)) return;
    const auto credits = credits_in(entry_->value);
    if (!credits) fail("is no list of queues; write it like P,128,256:S,65536,512");
    set("receive_credits", *credits);
  }

private:
  bool find(std::string_view name) {
    name_ = name_for(name, component_);
    const auto found = file_.entries_.find(name_);
    if (found == file_.entries_.end()) return false;
    entry_ = &found->second;
    return entry_->is_used = true;
  }

  /// Open MPI takes these by name, in either case, or by number.
  bool is_on(std::initializer_list<std::string_view> on, std::initializer_list<std::string_view> off) const {
    const std::string value = boost::to_lower_copy(entry_->value);
    if (std::ranges::count(on, value) + std::ranges::count(off, value) == 0)
      fail(fmt::format("is none of its values; write {} or {}", *on.begin(), *off.begin()));
    return std::ranges::count(on, value) > 0;
  }

  std::string place() const { return fmt::format("{}:{}: {}", file_.origin_, entry_->line, name_); }
  [[noreturn]] void fail(std::string_view why) const {
    throw InputError(fmt::format("{}: {} {}", place(), in_quotes(entry_->value), why));
  }

  /// Through the scenario's own table, which knows the range.
  void set(std::string_view key, const Json& value) {
    rail_protocol_table().read(Document(Json{{key, value}}.dump(), place()).root(), parameters_);
    file_.keys_set_.emplace(key);
  }

  McaFile& file_;
  std::string_view component_;
  RailParameters& parameters_;
  std::string name_;
  Entry* entry_ = nullptr;
};

McaFile::McaFile(std::string_view text, const std::string& origin) : origin_(origin) {
  for (Lines lines(text, origin); lines.next_with_words();) {
    const std::string_view line = trim(lines.line().substr(0, lines.line().find('#')));
    if (line.starts_with("//")) continue;
    const std::size_t equals = line.find('=');
    const std::string_view name = trim(line.substr(0, equals));
    if (equals == std::string_view::npos || name.empty() ||
        name.find_first_of(" \t") != std::string_view::npos)
      lines.fail(fmt::format("expected NAME = VALUE, not {}", in_quotes(line)));

    std::string_view value = trim(line.substr(equals + 1));
    if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"'))
      value = value.substr(1, value.size() - 2);
    // As in Open MPI, the last of two wins.
    entries_[std::string(name)] = {std::string(value), lines.number()};
  }
}

void McaFile::apply(RailKind kind, RailParameters& parameters) {
  for (const std::string_view component : components_of(kind))
    Reader(*this, component, parameters).read(kind);
}

std::string McaFile::note() const {
  std::vector<std::string_view> ignored;
  for (const auto& [name, entry] : entries_) {
    if (!entry.is_used) ignored.push_back(name);
  }
  return fmt::format("{} set {}, and {} ignored{}{}", std::filesystem::path(origin_).filename().string(),
                     keys_set_.empty() ? "nothing" : fmt::format("{}", fmt::join(keys_set_, ", ")),
                     reports::count_of(ignored.size(), "parameter") +
                         (ignored.size() == 1 ? " was" : " were"),
                     ignored.empty() ? "" : ": ", fmt::join(ignored, ", "));
}

std::string to_mca(const Scenario& scenario) {
  std::string text = fmt::format("# From the twinrail scenario {}. Sizes include Open MPI's headers.\n",
                                 in_quotes(scenario.name));
  std::set<std::string> written;
  for (const RailSpec& rail : scenario.rails) {
    Json unwritten = rail_protocol_table().write(rail.protocol);
    text += fmt::format("\n# Rail {} ({})\n", in_quotes(rail.name), name_of(rail.kind));
    text += lines_for(rail, unwritten, written);
    text += without_equivalent(unwritten);
  }

  Json common = protocol_table().write(scenario.protocol);
  const Json of_rails = rail_protocol_table().write(scenario.protocol);
  for (const auto& item : of_rails.items()) common.erase(item.key());
  return text + "\n# All rails\n" + without_equivalent(common);
}

} // namespace twinrail::scenarios
