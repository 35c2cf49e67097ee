#include "runtime/mpirun/mpi_settings.hpp"

namespace twinrail::runtime {

Environment launcher_settings(const scenarios::Scenario& scenario, const std::filesystem::path& folder,
                              bool stays_on_this_node) {
  Environment settings{{"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                       {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
                       {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
                       {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"}};
  if (stays_on_this_node) {
    settings.insert({{"OMPI_MCA_oob_tcp_if_include", "lo"},
                     {"HYDRA_IFACE", "lo"},
                     {"OMPI_MCA_orte_tmpdir_base", folder},
                     {"PRTE_MCA_prte_tmpdir_base", folder}});
  }
  // Ranks that take turns gain nothing from a core each, and simulations side by side would get the same
  // ones.
  if (scenario.backend == scenarios::Backend::sim) {
    settings.insert(
        {{"OMPI_MCA_hwloc_base_binding_policy", "none"}, {"PRTE_MCA_hwloc_default_binding_policy", "none"}});
  }
  return settings;
}

Environment program_settings(const scenarios::Scenario& scenario) {
  std::string providers = "twinrail";
  for (const scenarios::RailSpec& rail : scenario.rails) {
    if (rail.kind != scenarios::RailKind::ofi || scenario.backend == scenarios::Backend::sim) continue;
    // The rail shares libfabric with the MPI. A name such as "tcp;ofi_rxm" stands for two providers.
    providers += ",ofi_rxm,ofi_rxd," + rail.settings.ofi.provider;
    std::ranges::replace(providers, ';', ',');
  }
  return {{"FI_PROVIDER", providers},
          {"OMPI_MCA_pml", "cm"},
          {"OMPI_MCA_mtl", "ofi"},
          {"OMPI_MCA_mtl_ofi_provider_include", "twinrail"},
          {"OMPI_MCA_opal_common_ofi_provider_include", "twinrail"},
          // The components that are left out here would move data through shared memory or another network.
          {"OMPI_MCA_btl", "self"},
          {"OMPI_MCA_osc", "^ucx,rdma,sm"},
          {"OMPI_MCA_coll", "basic,tuned,libnbc,self,inter"},
          {"MPIR_CVAR_CH4_NETMOD", "ofi"},
          {"MPIR_CVAR_NOLOCAL", "1"}};
}

} // namespace twinrail::runtime
