#include "scenarios/format/mca_file.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/tokenizer.hpp>
#include <fmt/format.h>

#include "reports/units.hpp"
#include "scenarios/format/mca_names.hpp"
#include "scenarios/format/tables.hpp"
#include "scenarios/text/quantity.hpp"
#include "scenarios/text/text_file.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

/// The byte transfer layers that have stood for such a rail in some release. The last one wins.
std::vector<std::string_view> components_of(const RailSpec& rail) {
  if (rail.kind == RailKind::shm) return {"sm", "vader"};
  if (rail.kind == RailKind::verbs) return {"openib"};
  if (rail.kind == RailKind::sctp) return {"sctp"};
  if (mca::is_tcp(rail)) return {"tcp"};
  return {};
}

/// What is left of the line after the block comments that it begins with.
std::string_view past_block_comments(std::string_view line, bool& is_in_comment) {
  for (;;) {
    if (is_in_comment) {
      const std::size_t end = line.find("*/");
      if (end == std::string_view::npos) return "";
      line.remove_prefix(end + 2);
    }
    line = trim(line);
    is_in_comment = line.starts_with("/*");
    if (!is_in_comment) return line;
    line.remove_prefix(2);
  }
}

} // namespace

/// Lays one component's parameters over a rail's.
class McaFile::Reader {
public:
  Reader(McaFile& file, std::string_view component, const Node& stated, RailSpec& rail,
         core::RailParameters& parameters)
      : file_(file), component_(component), stated_(stated), rail_(rail), parameters_(parameters) {}

  void read() {
    // Open MPI bounds what is not put by this one, so it holds unless the file has the other too.
    if (rail_.kind == RailKind::verbs) read_number(mca::send_pipeline_depth);
    for (const mca::Equivalent& each : mca::equivalents_for(rail_.kind, parameters_)) read_number(each);
    if (!stated_.has("exclusivity") && find(mca::exclusivity))
      rail_.exclusivity = number_for("exclusivity", 0, UINT32_MAX).value_or(rail_.exclusivity);
    if (rail_.kind == RailKind::shm) read_single_copy();
    if (rail_.kind == RailKind::verbs) read_openib();
  }

private:
  void read_number(const mca::Equivalent& equivalent) {
    if (!find(equivalent.name)) return;
    const auto number = mca::number_in(found_->value);
    if (!number) fail("is no whole number; write it like 4096 or 4k");
    const std::uint32_t header = equivalent.header_in(file_.major_version_);
    if (*number < header) fail(fmt::format("leaves no room for the header of {} bytes; raise it", header));
    set(equivalent.key, *number - header);
  }

  void read_single_copy() {
    if (find(mca::copy_mechanism))
      set("single_copy", is_on({"cma", "xpmem", "knem", "0", "1", "2"}, {"none", "emulated", "3", "4"}));
    if (!find(mca::copy_components)) return;
    const auto lists = [&](std::string_view name) { return found_->value.find(name) != std::string::npos; };
    set("single_copy",
        found_->value.starts_with('^') ? !lists("cma") : lists("cma") || lists("xpmem") || lists("knem"));
  }

  void read_openib() {
    if (find(mca::use_eager_rdma) &&
        !is_on({"1", "-1", "true", "t", "yes", "y", "enabled"}, {"0", "false", "f", "no", "n", "disabled"}))
      set("ring_slots", 0U);

    backends::VerbsSettings& verbs = rail_.settings.verbs;
    if (find(mca::receive_queues)) {
      const auto queues = mca::queues_in(found_->value);
      if (!queues) fail("is no list of queues; write it like P,128,256:S,65536,512");
      set("receive_credits", queues->credits);
      if (queues->shared_buffers > 0 && !stated_["verbs"].has("shared_receive_buffers")) {
        verbs.shared_receive_buffers =
            static_cast<std::uint32_t>(std::min<std::uint64_t>(queues->shared_buffers, 1U << 20U));
        file_.keys_set_.emplace("verbs.shared_receive_buffers");
      }
    }
    if (const auto power = verbs_setting(mca::timeout, "timeout", 1, 31))
      verbs.timeout = mca::timeout_unit * (std::int64_t{1} << *power);
    if (const auto retries = verbs_setting(mca::retries, "retries", 0, 6)) verbs.retries = *retries;
    if (const auto level = verbs_setting(mca::service_level, "service_level", 0, 15))
      verbs.service_level = static_cast<std::uint8_t>(*level);
    if (const auto index = verbs_setting(mca::gid_index, "gid_index", 0, UINT8_MAX)) verbs.gid_index = index;
  }

  /// An empty value leaves Open MPI's default.
  bool find(std::string_view name) {
    name_ = mca::name_for(name, component_);
    const auto entry = file_.parameters_.find(name_);
    if (entry == file_.parameters_.end() || entry->second.value.empty()) return false;
    found_ = &entry->second;
    return found_->is_used = true;
  }

  /// A value that twinrail has no room for is listed as ignored.
  std::optional<std::uint32_t> number_for(std::string key, std::uint32_t least, std::uint32_t most) {
    const auto number = mca::number_in(found_->value);
    found_->is_used = number >= least && number <= most;
    if (!found_->is_used) return std::nullopt;
    file_.keys_set_.insert(std::move(key));
    return static_cast<std::uint32_t>(*number);
  }

  std::optional<std::uint32_t> verbs_setting(std::string_view name, std::string_view key, std::uint32_t least,
                                             std::uint32_t most) {
    return !stated_["verbs"].has(key) && find(name) ? number_for(fmt::format("verbs.{}", key), least, most)
                                                    : std::nullopt;
  }

  /// Open MPI takes these by name, in either case, or by number.
  bool is_on(std::initializer_list<std::string_view> on, std::initializer_list<std::string_view> off) const {
    const std::string value = boost::to_lower_copy(found_->value);
    if (std::ranges::count(on, value) + std::ranges::count(off, value) == 0)
      fail(fmt::format("is none of its values; write {} or {}", *on.begin(), *off.begin()));
    return std::ranges::count(on, value) > 0;
  }

  std::string place() const { return fmt::format("{}:{}: {}", file_.origin_, found_->line, name_); }
  [[noreturn]] void fail(std::string_view why) const {
    throw InputError(fmt::format("{}: {} {}", place(), in_quotes(found_->value), why));
  }

  /// Through the scenario's own table, which knows the range.
  void set(std::string_view key, const Json& value) {
    rail_protocol_table().read(Document(Json{{key, value}}.dump(), place()).root(), parameters_);
    file_.keys_set_.emplace(key);
  }

  McaFile& file_;
  std::string_view component_;
  const Node& stated_;
  RailSpec& rail_;
  core::RailParameters& parameters_;
  std::string name_;
  McaParameter* found_ = nullptr;
};

McaFile::McaFile(std::string_view text, const std::string& origin) : origin_(origin) {
  bool is_in_comment = false;
  std::uint32_t last_line_outside = 0;
  Lines lines(text, origin);
  while (lines.next()) {
    if (!is_in_comment) last_line_outside = lines.number();
    std::string_view line = past_block_comments(lines.line(), is_in_comment);
    line = trim(line.substr(0, line.find('#')));
    if (line.empty() || line.starts_with("//")) continue;
    line.starts_with('-') ? read_options(lines, std::string(line)) : read_assignment(lines, line);
  }
  if (is_in_comment) lines.fail_at(last_line_outside, "this comment has no end; add */");
  // Only Open MPI 5 has that parameter, and `export` says which it writes for.
  if (parameters_.contains(std::string(mca::copy_components)) ||
      text.find(", for Open MPI 5.") != std::string_view::npos)
    major_version_ = 5;
}

void McaFile::read_assignment(const Lines& lines, std::string_view line) {
  const std::size_t equals = line.find('=');
  const std::string_view name = trim(line.substr(0, equals));
  if (equals == std::string_view::npos || name.empty() || name.find_first_of(" \t") != std::string_view::npos)
    lines.fail(fmt::format("expected NAME = VALUE, not {}", in_quotes(line)));

  std::string_view value = trim(line.substr(equals + 1));
  if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"'))
    value = value.substr(1, value.size() - 2);
  // As in Open MPI, the last of two wins.
  parameters_[std::string(name)] = {std::string(value), lines.number()};
}

void McaFile::read_options(const Lines& lines, const std::string& line) {
  const boost::tokenizer<boost::escaped_list_separator<char>> tokens(line, {"", " \t", "\"'"});
  std::vector<std::string> words(tokens.begin(), tokens.end());
  std::erase(words, "");
  for (std::size_t at = 0; at < words.size();) {
    if ((words[at] == "-mca" || words[at] == "--mca") && at + 2 < words.size()) {
      parameters_[words[at + 1]] = {words[at + 2], lines.number()};
      at += 3;
    } else if (words[at] == "-x" && at + 1 < words.size()) {
      parameters_["-x " + words[at + 1]] = {"", lines.number()};
      at += 2;
    } else {
      lines.fail(fmt::format("expected -mca NAME VALUE or -x VARIABLE, not {}", in_quotes(words[at])));
    }
  }
}

void McaFile::apply(const Node& stated, RailSpec& rail, core::RailParameters& parameters) {
  for (const std::string_view component : components_of(rail))
    Reader(*this, component, stated, rail, parameters).read();
}

std::string McaFile::note() const {
  std::vector<std::string_view> ignored;
  for (const auto& [name, parameter] : parameters_) {
    if (!parameter.is_used) ignored.push_back(name);
  }
  return fmt::format("{} set {}, and {} ignored{}{}", std::filesystem::path(origin_).filename().string(),
                     keys_set_.empty() ? "nothing" : fmt::format("{}", fmt::join(keys_set_, ", ")),
                     reports::count_of(ignored.size(), "parameter") +
                         (ignored.size() == 1 ? " was" : " were"),
                     ignored.empty() ? "" : ": ", fmt::join(ignored, ", "));
}

} // namespace twinrail::scenarios
