#include "runtime/checker/rank_result.hpp"

#include <nlohmann/json.hpp>

#include <cstring>

#include "reports/value_json.hpp"

namespace twinrail::scenarios {
namespace {

template <class T, class... Listed>
concept OneOf = (std::same_as<T, Listed> || ...);

/// Both ends are the same program, so these can travel as their bytes. They are listed, since a serializer
/// for all plain structs would clash with the library's own, which other files use.
template <class T>
concept PlainStruct =
    OneOf<T, core::Counters, core::RailCounters, core::RailEvent, core::Audit::UnmatchedMessage,
          core::Audit::LinkBooks, backends::NetworkCounters, std::optional<backends::IpAddress>, Traffic>;

std::string cbor_of(const nlohmann::json& value) {
  std::string bytes;
  nlohmann::json::to_cbor(value, bytes);
  return bytes;
}

} // namespace
} // namespace twinrail::scenarios

template <twinrail::scenarios::PlainStruct T> struct nlohmann::adl_serializer<T> {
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
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Messages, sent, delivered, bytes)
} // namespace twinrail::reports

namespace twinrail::backends {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Device, name, address, detail, problem)
} // namespace twinrail::backends

namespace twinrail::scenarios {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Findings, kept, total)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FiredFault, fault, fired, hits, at_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankReport, rank, died, finished_at, messages, digest, answer, counters,
                                   rails, events, errors, violations, waits, unmatched, traffic, links,
                                   leftovers, states, faults, holds_buffers, posted, completed, cores, host,
                                   devices, networks, unavailable, ending, crashed)

void Findings::add(std::string sentence) {
  ++total;
  if (kept.size() < most_kept) kept.push_back(std::move(sentence));
}

void Findings::add(const Findings& more) {
  for (const std::string& sentence : more.kept) add(sentence);
  total += more.total - more.kept.size();
}

std::string pack(const RankReport& report) { return cbor_of(report); }

std::string pack(const std::vector<backends::Device>& devices) { return cbor_of(devices); }

std::vector<backends::Device> unpack_devices(const std::string& bytes) {
  return nlohmann::json::from_cbor(bytes).get<std::vector<backends::Device>>();
}

RankReport unpack_report(const std::string& bytes) {
  return nlohmann::json::from_cbor(bytes).get<RankReport>();
}

} // namespace twinrail::scenarios
