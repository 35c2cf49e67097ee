// The fabric, the domain, and those of its objects that move no data.

#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <numeric>

#include "mpi/provider/objects.hpp"

namespace twinrail::mpi {
namespace {

AddressVector& table_of(fid_av* vector) { return *reinterpret_cast<AddressVector*>(vector); }

int insert_names(fid_av* vector, const void* names, std::size_t count, fi_addr_t* addresses,
                 std::uint64_t /*flags*/, void* /*context*/) {
  const std::size_t first = table_of(vector).count.fetch_add(count);
  if (first + count > AddressVector::capacity) return -FI_ENOSPC;
  std::memcpy(&table_of(vector).names[first], names, count * sizeof(Name));
  if (addresses != nullptr) std::iota(addresses, addresses + count, first);
  return static_cast<int>(count);
}

int look_up_name(fid_av* vector, fi_addr_t address, void* name, std::size_t* size) {
  if (!table_of(vector).has(address)) return -FI_EINVAL;
  std::memcpy(name, &table_of(vector).names[address], std::min(*size, sizeof(Name)));
  *size = sizeof(Name);
  return 0;
}

const char* spell_name(fid_av* /*vector*/, const void* name, char* text, std::size_t* size) {
  Name rank = 0;
  std::memcpy(&rank, name, sizeof(rank));
  *size = static_cast<std::size_t>(std::snprintf(text, *size, "rank %" PRId64, rank)) + 1;
  return text;
}

fi_ops_av vector_operations{.size = sizeof(fi_ops_av),
                            .insert = insert_names,
                            .insertsvc = not_offered,
                            .insertsym = not_offered,
                            .remove = [](fid_av* /*vector*/, fi_addr_t* /*addresses*/, std::size_t /*count*/,
                                         std::uint64_t /*flags*/) { return 0; },
                            .lookup = look_up_name,
                            .straddr = spell_name};

int open_address_vector(fid_domain* /*domain*/, fi_av_attr* attributes, fid_av** vector, void* context) {
  // MPICH first asks for one that its node shares.
  if (attributes->name != nullptr) return -FI_ENOSYS;
  *vector =
      &(new AddressVector{{{FI_CLASS_AV, context, &plain_operations<AddressVector>}, &vector_operations}})
           ->base;
  return 0;
}

// MPICH opens a counter for RMA even where there is none, so it counts nothing.
std::uint64_t read_counter(fid_cntr* /*counter*/) { return 0; }
fi_ops_cntr counter_operations{.size = sizeof(fi_ops_cntr),
                               .read = read_counter,
                               .readerr = read_counter,
                               .add = not_offered,
                               .set = not_offered,
                               .wait = not_offered};

int open_counter(fid_domain* /*domain*/, fi_cntr_attr* /*attributes*/, fid_cntr** counter, void* context) {
  *counter = new fid_cntr{{FI_CLASS_CNTR, context, &plain_operations<fid_cntr>}, &counter_operations};
  return 0;
}

fi_ops_domain domain_operations{.size = sizeof(fi_ops_domain),
                                .av_open = open_address_vector,
                                .cq_open = open_completion_queue,
                                .endpoint = open_endpoint,
                                .scalable_ep = not_offered,
                                .cntr_open = open_counter,
                                .poll_open = not_offered,
                                .stx_ctx = not_offered,
                                .srx_ctx = not_offered,
                                .query_atomic = not_offered,
                                .query_collective = not_offered};

fi_ops_mr registration_operations{
    .size = sizeof(fi_ops_mr), .reg = not_offered, .regv = not_offered, .regattr = not_offered};

int open_domain(fid_fabric* /*fabric*/, fi_info* /*info*/, fid_domain** domain, void* context) {
  *domain = new fid_domain{{FI_CLASS_DOMAIN, context, &plain_operations<fid_domain>},
                           &domain_operations,
                           &registration_operations};
  return 0;
}

fi_ops_fabric fabric_operations{.size = sizeof(fi_ops_fabric),
                                .domain = open_domain,
                                .passive_ep = not_offered,
                                .eq_open = not_offered,
                                .wait_open = not_offered,
                                .trywait = not_offered};

} // namespace

int open_fabric(fi_fabric_attr* /*attributes*/, fid_fabric** fabric, void* context) {
  *fabric = new fid_fabric{{FI_CLASS_FABRIC, context, &plain_operations<fid_fabric>}, &fabric_operations};
  return 0;
}

} // namespace twinrail::mpi
