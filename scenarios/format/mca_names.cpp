#include "scenarios/format/mca_names.hpp"

#include <fmt/core.h>

#include <charconv>
#include <sstream>

#include "scenarios/text/quantity.hpp"

namespace twinrail::scenarios::mca {
namespace {

std::optional<Queues> one_queue_in(const std::string& text) {
  std::istringstream fields(text);
  std::string type;
  std::getline(fields, type, ',');
  std::vector<std::uint64_t> numbers;
  for (std::string field; std::getline(fields, field, ',');) {
    const auto number = number_in(trim(field));
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  if (numbers.size() < 2 || (type != "P" && type != "S" && type != "X")) return std::nullopt;
  if (type == "P") return Queues{numbers[1], numbers[0]};

  // A shared queue has no credits, but bounds each peer's outstanding sends.
  const std::uint64_t low_mark = numbers.size() > 2 ? numbers[2] : numbers[1] - numbers[1] / 4;
  return Queues{numbers.size() > 3 ? numbers[3] : std::max<std::uint64_t>(1, low_mark / 4), numbers[0],
                numbers[1]};
}

} // namespace

std::vector<Equivalent> equivalents_for(const RailKind& kind, const core::RailParameters& parameters) {
  using core::RailParameters;
  // In ob1 it is the receiver that asks for each put.
  const bool puts = kind == RailKind::verbs && parameters.single_copy;
  std::vector<Equivalent> all{
      {"btl_{}_eager_limit", "eager_limit", &RailParameters::eager_limit, largest_header},
      {"btl_{}_rndv_eager_limit", "first_fragment_size", &RailParameters::first_fragment_size},
      {"btl_{}_max_send_size", "fragment_size", &RailParameters::fragment_size, fragment_header},
      puts ? recv_pipeline_depth : send_pipeline_depth};
  if (kind == RailKind::verbs) {
    all.push_back({"btl_{}_eager_rdma_num", "ring_slots", &RailParameters::ring_slots});
    all.push_back({"btl_{}_eager_rdma_threshold", "ring_threshold", &RailParameters::ring_threshold});
    all.push_back({"btl_{}_max_eager_rdma", "ring_peers", &RailParameters::ring_peers});
  } else if (kind == RailKind::shm) {
    all.push_back({"btl_{}_fbox_threshold", "ring_threshold", &RailParameters::ring_threshold});
    all.push_back({"btl_{}_fbox_max", "ring_peers", &RailParameters::ring_peers});
  }
  return all;
}

std::string name_for(std::string_view name, std::string_view component) {
  return fmt::format(fmt::runtime(name), component);
}

std::optional<std::uint64_t> number_in(std::string_view text) {
  // It stops at the first character that is no digit, so a comment may follow.
  text = trim(text.substr(0, std::min(text.find("//"), text.find("/*"))));
  if (text.starts_with('+')) text.remove_prefix(1);
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const int base = is_hex ? 16 : text.starts_with('0') ? 8 : 10;
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin() + (is_hex ? 2 : 0), text.end(), number, base);
  if (error != std::errc()) return std::nullopt;
  if (end == text.end()) return number;
  // It looks no further than the suffix's first letter.
  const std::size_t suffix = std::string_view("kKmMgG").find(*end);
  if (suffix == std::string_view::npos) return std::nullopt;
  return std::uint64_t{number} << (10 * (suffix / 2 + 1));
}

std::optional<Queues> queues_in(const std::string& text) {
  const auto first = one_queue_in(text.substr(0, text.find(':')));
  const auto last = one_queue_in(text.substr(text.rfind(':') + 1));
  if (!first || !last) return std::nullopt;
  return Queues{first->credits, last->largest_size, last->shared_buffers};
}

} // namespace twinrail::scenarios::mca
