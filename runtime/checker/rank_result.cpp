#include "runtime/checker/rank_result.hpp"

#include <cstring>

#include "reports/value_json.hpp"
#include "runtime/checker/rank_result_json.hpp"

namespace twinrail::runtime {
namespace {

template <class T, class... Listed>
concept OneOf = (std::same_as<T, Listed> || ...);

/// Both ends are the same program, so these can travel as their bytes. They are listed, since a serializer
/// for all plain structs would clash with the library's own, which other files use.
template <class T>
concept PlainStruct = OneOf<T, core::Counters, core::RailCounters, core::RailEvent,
                            core::Audit::UnmatchedMessage, core::Audit::LinkAudit, backends::NetworkCounters,
                            std::optional<backends::IpAddress>, Traffic, reports::ReceiveMemory>;

std::string cbor_of(const nlohmann::json& value) {
  std::string bytes;
  nlohmann::json::to_cbor(value, bytes);
  return bytes;
}

} // namespace
} // namespace twinrail::runtime

template <twinrail::runtime::PlainStruct T> struct nlohmann::adl_serializer<T> {
  static_assert(std::is_trivially_copyable_v<T>);

  static void to_json(json& packed, const T& value) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(&value);
    packed = json::binary({bytes, bytes + sizeof(T)});
  }
  static void from_json(const json& packed, T& value) {
    std::memcpy(static_cast<void*>(&value), packed.get_binary().data(), sizeof(T));
  }
};

namespace twinrail::reports {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FaultUse, fired)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Connections, accepted, messages, retransmits, faults)
} // namespace twinrail::reports

namespace twinrail::backends {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Device, name, address, detail, problem, rate, is_link_only)
} // namespace twinrail::backends

namespace twinrail::runtime {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankResult, rank, died, has_finished, finished_at, messages, digest,
                                   answer, counters, rails, events, memory, errors, violations, waits,
                                   awaited, unmatched, traffic, contents, connections, links, leftovers,
                                   states, faults, holds_buffers, polled_coarsely, posted, completed, cores,
                                   host, devices, networks, unavailable, ending, crashed)

void Findings::add(std::string sentence) {
  if (std::ranges::count(kept, sentence) > 0) return;
  ++total;
  if (kept.size() < most_kept) kept.push_back(std::move(sentence));
}

void Findings::add(const Findings& more) {
  for (const std::string& sentence : more.kept) add(sentence);
  total += more.total - more.kept.size();
}

std::string pack(const RankResult& rank_result) { return cbor_of(rank_result); }

std::string pack(const std::vector<backends::Device>& devices) { return cbor_of(devices); }

std::vector<backends::Device> unpack_devices(const std::string& bytes) {
  return nlohmann::json::from_cbor(bytes).get<std::vector<backends::Device>>();
}

RankResult unpack_result(const std::string& bytes) {
  return nlohmann::json::from_cbor(bytes).get<RankResult>();
}

} // namespace twinrail::runtime
