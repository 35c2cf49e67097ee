#pragma once

// What Open MPI calls twinrail's parameters, and how it spells their values.

#include "scenarios/scenario.hpp"

namespace twinrail::scenarios::mca {

// Open MPI's limits include ob1's headers: the largest one, and that of a later fragment.
inline constexpr std::uint32_t largest_header = 56;
inline constexpr std::uint32_t largest_header_since_5 = 80;
inline constexpr std::uint32_t fragment_header = 32;

struct Equivalent {
  std::string_view name; ///< With {} for the component.
  std::string_view key;
  std::uint32_t core::RailParameters::*member;
  std::uint32_t header = 0;

  std::uint32_t header_in(int major_version) const {
    return major_version >= 5 && key == "eager_limit" ? largest_header_since_5 : header;
  }
};

inline constexpr Equivalent send_pipeline_depth{"pml_ob1_send_pipeline_depth", "pipeline_depth",
                                                &core::RailParameters::pipeline_depth};
inline constexpr Equivalent recv_pipeline_depth{"pml_ob1_recv_pipeline_depth", "pipeline_depth",
                                                &core::RailParameters::pipeline_depth};

/// Those that are plain numbers, and apply to this rail.
std::vector<Equivalent> equivalents_for(const RailKind& kind, const core::RailParameters& parameters);
std::string name_for(std::string_view name, std::string_view component);

inline constexpr std::string_view exclusivity = "btl_{}_exclusivity";
inline constexpr std::string_view copy_mechanism = "btl_{}_single_copy_mechanism"; ///< In Open MPI 4.
inline constexpr std::string_view copy_components = "smsc";                        ///< In Open MPI 5.
inline constexpr std::string_view use_eager_rdma = "btl_openib_use_eager_rdma";
inline constexpr std::string_view receive_queues = "btl_openib_receive_queues";
inline constexpr std::string_view timeout = "btl_openib_ib_timeout";
inline constexpr std::string_view retries = "btl_openib_ib_retry_count";
inline constexpr std::string_view service_level = "btl_openib_ib_service_level";
inline constexpr std::string_view gid_index = "btl_openib_gid_index";

/// The adapter's timeout is this times a power of two.
inline constexpr core::Time timeout_unit = std::chrono::nanoseconds(4096);

/// Open MPI's own btl/ofi overwrites its sizes, so only libfabric's TCP has a counterpart that heeds them.
inline bool is_tcp(const RailSpec& rail) {
  return rail.kind == RailKind::ofi && rail.settings.ofi.provider.starts_with("tcp");
}

/// As Open MPI reads it: k, m and g count in 1024s.
std::optional<std::uint64_t> number_in(std::string_view text);

struct Queues {
  std::uint64_t credits = 0;        ///< Of the first queue, which takes the smallest messages.
  std::uint64_t largest_size = 0;   ///< Of the last.
  std::uint64_t shared_buffers = 0; ///< Of the last, if all peers share it.
};
std::optional<Queues> queues_in(const std::string& text);

} // namespace twinrail::scenarios::mca
