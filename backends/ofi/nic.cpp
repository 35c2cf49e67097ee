#include "backends/ofi/nic.hpp"

#include <fmt/format.h>
#include <rdma/fi_cm.h>

#include <set>

#include "backends/ofi/library.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::backends::ofi {
namespace {

using core::Posted;
using Info = std::unique_ptr<fi_info, decltype(&fi_freeinfo)>;

/// What can carry a rail; of one provider, or with an empty name of all.
Info find_offers(const std::string& provider) {
  const Library& library = Library::load();
  const Info wanted(library.dupinfo(nullptr), library.freeinfo);
  wanted->caps = FI_TAGGED;
  wanted->mode = FI_CONTEXT | FI_CONTEXT2;
  wanted->ep_attr->type = FI_EP_RDM;
  wanted->domain_attr->threading = FI_THREAD_DOMAIN;
  wanted->domain_attr->resource_mgmt = FI_RM_ENABLED;
  wanted->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  // Without FI_MR_LOCAL: the provider is to register what it needs.
  wanted->domain_attr->mr_mode = FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ENDPOINT;
  if (!provider.empty()) wanted->fabric_attr->prov_name = strdup(provider.c_str());
  fi_info* offers = nullptr;
  library.getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, wanted.get(), &offers);
  return {offers, library.freeinfo};
}

Info require_offers(const std::string& provider) {
  if (Info offers = find_offers(provider)) return offers;
  std::set<std::string> others;
  const Info all = find_offers("");
  for (const fi_info* offer = all.get(); offer != nullptr; offer = offer->next) {
    const std::string name = offer->fabric_attr->prov_name;
    others.insert(name.substr(0, name.find(';')));
  }
  throw Unavailable(
      fmt::format("libfabric's provider \"{}\" offers no reliable tagged endpoint here; {}", provider,
                  others.empty() ? "none does, so check FI_PROVIDER and `fi_info`"
                                 : fmt::format("set ofi.provider to one of {}", fmt::join(others, ", "))));
}

Device device_of(const fi_info& offer) {
  const bool has_ip = offer.addr_format == FI_SOCKADDR || offer.addr_format == FI_SOCKADDR_IN ||
                      offer.addr_format == FI_SOCKADDR_IN6;
  return {offer.domain_attr->name,
          has_ip ? IpAddress::of(static_cast<const sockaddr*>(offer.src_addr)) : std::nullopt,
          offer.fabric_attr->prov_name};
}

/// The provider's first way of working, since ranks must agree on that, by name and with each NIC's best
/// address first.
std::vector<fi_info*> usable(const Info& offers) {
  std::vector<fi_info*> list;
  std::set<std::string> seen;
  for (fi_info* offer = offers.get(); offer != nullptr; offer = offer->next) {
    const Device device = device_of(*offer);
    if (device.detail == device_of(*offers).detail && seen.insert(device.describe()).second)
      list.push_back(offer);
  }
  const auto preference = [](const fi_info* offer) {
    const Device device = device_of(*offer);
    return std::pair(device.name, device.address.value_or(IpAddress()).preference());
  };
  std::stable_sort(list.begin(), list.end(), [&](auto* a, auto* b) { return preference(a) < preference(b); });
  return list;
}

std::vector<Device> devices_of(const std::vector<fi_info*>& offers) {
  std::vector<Device> devices;
  devices.reserve(offers.size());
  for (const fi_info* offer : offers) devices.push_back(device_of(*offer));
  return devices;
}

Posted outcome_of(ssize_t status) {
  return status == 0 ? Posted::started : status == -FI_EAGAIN ? Posted::full : Posted::failed;
}

} // namespace

std::vector<Device> Nic::list_devices(const OfiSettings& settings) {
  return devices_of(usable(require_offers(settings.provider)));
}

Nic::Nic(const RailConfig& config, core::Rank ranks) {
  // Providers size their queues by this, and its default is more than some adapters have.
  setenv("FI_UNIVERSE_SIZE", std::to_string(ranks).c_str(), 0);
  const Info all = require_offers(config.settings.ofi.provider);
  const std::vector<fi_info*> offers = usable(all);
  fi_info& offer = *offers[choose_device(devices_of(offers), config.devices.front(), config.default_device)];
  device_ = device_of(offer);

  const auto check = [&](int status, std::string_view what) {
    if (status == 0) return;
    throw Unavailable(fmt::format("libfabric cannot {} on {} ({}); FI_LOG_LEVEL=warn makes it say more", what,
                                  device_.describe(), Library::load().strerror(-status)));
  };
  const auto open = [&]<class T>(Handle<T>& handle, std::string_view what, auto call) {
    T* object = nullptr;
    check(call(&object), what);
    handle.reset(object);
  };
  fi_av_attr table{.type = FI_AV_TABLE, .count = static_cast<std::size_t>(ranks)};
  fi_cq_attr queue{.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_NONE};
  open(fabric_, "open a fabric",
       [&](auto** made) { return Library::load().fabric(offer.fabric_attr, made, nullptr); });
  open(domain_, "open a domain",
       [&](auto** made) { return fi_domain(fabric_.get(), &offer, made, nullptr); });
  open(peers_, "make an address table",
       [&](auto** made) { return fi_av_open(domain_.get(), &table, made, nullptr); });
  open(completions_, "make a completion queue",
       [&](auto** made) { return fi_cq_open(domain_.get(), &queue, made, nullptr); });
  open(endpoint_, "make an endpoint",
       [&](auto** made) { return fi_endpoint(domain_.get(), &offer, made, nullptr); });
  check(fi_ep_bind(endpoint_.get(), &peers_->fid, 0), "bind an address table");
  check(fi_ep_bind(endpoint_.get(), &completions_->fid, FI_TRANSMIT | FI_RECV), "bind a completion queue");
  check(fi_enable(endpoint_.get()), "enable an endpoint");
}

void Nic::shut_down() {
  // In libfabric 1.17, closing tcp in the middle of a receive crashes. But it moves bytes only when called,
  // and the kernel takes back all that it has, so it is enough never to call it again.
  if (device_.detail.starts_with("tcp")) {
    std::ignore = std::tuple(endpoint_.release(), completions_.release(), peers_.release(), domain_.release(),
                             fabric_.release());
  }
  endpoint_.reset();
}

std::vector<std::byte> Nic::address() const {
  // The first call only tells the size.
  std::vector<std::byte> name(1);
  std::size_t size = name.size();
  fi_getname(&endpoint_->fid, name.data(), &size);
  name.resize(size);
  fi_getname(&endpoint_->fid, name.data(), &size);
  return name;
}

std::optional<fi_addr_t> Nic::add_peer(core::Bytes address) {
  fi_addr_t added = FI_ADDR_NOTAVAIL;
  return fi_av_insert(peers_.get(), address.data, 1, &added, 0, nullptr) == 1 ? std::optional(added)
                                                                              : std::nullopt;
}

Posted Nic::send(fi_addr_t to, std::uint64_t tag, core::Bytes message, Context& context) {
  if (!is_open()) return Posted::failed;
  return outcome_of(fi_tsend(endpoint_.get(), message.data, message.size, nullptr, to, tag, &context));
}

Posted Nic::receive(std::uint64_t tag, std::uint64_t ignored_bits, core::MutableBytes room,
                    Context& context) {
  if (!is_open()) return Posted::failed;
  return outcome_of(
      fi_trecv(endpoint_.get(), room.data, room.size, nullptr, FI_ADDR_UNSPEC, tag, ignored_bits, &context));
}

std::optional<Nic::Completion> Nic::next_completion() {
  if (!is_open()) return std::nullopt;
  fi_cq_msg_entry entry{};
  const ssize_t status = fi_cq_read(completions_.get(), &entry, 1);
  if (status == 1) return Completion{static_cast<Context*>(entry.op_context), entry.len};
  fi_cq_err_entry failure{};
  if (status != -FI_EAVAIL || fi_cq_readerr(completions_.get(), &failure, 0) != 1) return std::nullopt;
  return Completion{static_cast<Context*>(failure.op_context), 0,
                    failure.err != 0 ? std::abs(failure.err) : FI_EOTHER};
}

} // namespace twinrail::backends::ofi
