// Three lines of JSON: the guest's greeting, the port's offer and the guest's answer. The offer may be a
// refusal instead.

#include "runtime/joining/handshake.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <list>
#include <regex>

#include "core/wire.hpp"
#include "runtime/joining/connection_state.hpp"
#include "scenarios/format/load.hpp"
#include "twinrail/errors.hpp"
#include "twinrail/version.hpp"

namespace twinrail {
namespace {

using backends::TextSocket;
using nlohmann::json;
using runtime::accepting_rank;
using runtime::connecting_rank;
using runtime::ConnectionEnd;
using runtime::ConnectionPoller;
using scenarios::Scenario;

/// How long a guest has to load its drivers and open its rails.
constexpr core::Time longest_answer = std::chrono::seconds(30);
/// Callers that have not said who they are. The oldest makes room.
constexpr std::size_t most_silent_callers = 64;

std::string own_version() {
  return fmt::format("twinrail {} with wire format {}", TWINRAIL_VERSION, core::wire_version);
}

void send(TextSocket& socket, const json& message) {
  socket.send_line(message.dump(-1, ' ', false, json::error_handler_t::replace));
}

/// Throws Unavailable.
json await_message(ConnectionPoller& poller, TextSocket& socket, core::Time timeout) {
  std::optional<std::string> line;
  const auto has_news = [&] { return line || (line = socket.next_line()) || !socket.why_closed().empty(); };
  if (!poller.wait_until(has_news, timeout)) throw Unavailable("it was not accepted in time");
  if (!line) throw Unavailable(socket.why_closed());
  json message = json::parse(*line);
  if (message.contains("refusal")) throw Unavailable(message["refusal"].get<std::string>());
  return message;
}

json addresses_of(const ConnectionEnd& own) {
  json addresses;
  for (const backends::JobBoard::Address& address : own.job.board.seat(own.rank).addresses)
    addresses.push_back(std::vector(address.bytes.begin(), address.bytes.begin() + address.size));
  return addresses;
}

void learn_addresses(const ConnectionEnd& own, const json& addresses) {
  std::size_t rail = 0;
  for (backends::JobBoard::Address& address : own.job.board.seat(1 - own.rank).addresses) {
    const std::vector<std::byte> bytes = addresses.at(rail++);
    address.size = std::min(bytes.size(), address.bytes.size());
    std::copy_n(bytes.begin(), address.size, address.bytes.begin());
  }
}

/// A job's rail may have a name that a scenario cannot state, so the guest is told of them by number.
std::string offered_json(Scenario scenario) {
  for (std::size_t rail = 0; rail < scenario.rails.size(); ++rail)
    scenario.rails[rail].name = std::to_string(rail);
  return resolved_json(scenario);
}

bool needs_shared_memory(const Scenario& scenario) {
  return std::ranges::count(scenario.rails, scenarios::RailKind::shm, &scenarios::RailSpec::kind) > 0;
}

} // namespace

class Port::State {
public:
  State(std::shared_ptr<ConnectionPoller> poller, const Scenario& job, Rank rank, std::uint64_t job_key,
        std::shared_ptr<runtime::AcceptedConnections> accepted, const std::string& host)
      : poller_(std::move(poller)), scenario_(job.for_connection()),
        trace_folder_(job.connections ? job.connections->record : ""), accepted_(std::move(accepted)),
        rank_(rank), key_(fmt::format("{:016x}", job_key)), listener_(host),
        address_(fmt::format("twinrail://{}:{}/{}",
                             host.find(':') != std::string::npos ? "[" + host + "]" : host, listener_.port(),
                             key_)) {}

  const std::string& address() const { return address_; }

  std::optional<Connection> accept(core::Time timeout) {
    const auto start = std::chrono::steady_clock::now();
    const auto time_left = [&] { return timeout - (std::chrono::steady_clock::now() - start); };
    while (poller_->wait_until([this] { return has_guest(); }, time_left())) {
      if (auto connection = admit(*std::exchange(guest_, std::nullopt))) return connection;
    }
    return std::nullopt;
  }

private:
  /// A caller that has greeted with the key.
  struct Caller {
    TextSocket socket;
    bool is_on_this_node = false;
  };

  bool has_guest() {
    if (auto socket = listener_.accept()) silent_.push_back(std::move(*socket));
    if (silent_.size() > most_silent_callers) silent_.pop_front();
    silent_.remove_if([this](TextSocket& socket) {
      const auto line = guest_ ? std::nullopt : socket.next_line();
      if (!line) return !socket.why_closed().empty();
      json greeting = json::parse(*line, nullptr, false);
      if (const std::string why = objection_to(greeting); !why.empty()) {
        send(socket, {{"refusal", why}});
      } else {
        guest_ = {std::move(socket), greeting["node"] == backends::Placement::node_identity()};
      }
      return true;
    });
    return guest_.has_value();
  }

  std::string objection_to(json& greeting) const {
    if (!greeting.is_object() || greeting["key"] != key_)
      return "the key is not this job's; ask for the address again";
    if (greeting["version"] != own_version()) return "the job runs " + own_version() + "; use the same";
    if (needs_shared_memory(scenario_) && greeting["node"] != backends::Placement::node_identity())
      return "the job's rail is shared memory; join it from the same machine";
    return "";
  }

  /// Nothing if the guest fails. If this end does, that is thrown.
  std::optional<Connection> admit(Caller guest) const {
    const backends::JobBoard::Job identity{2, backends::JobBoard::new_key(), !guest.is_on_this_node};
    std::list<backends::NodeMemory> shared;
    json names = json::array();
    const auto share = [&](std::size_t size) {
      return backends::NodeMemory::map(names.emplace_back(shared.emplace_back(size).name()), size);
    };
    auto own = std::make_unique<ConnectionEnd>(scenario_, accepting_rank, rank_, identity,
                                               needs_shared_memory(scenario_) ? backends::MemorySource(share)
                                                                              : backends::inherited_memory);
    send(guest.socket, {{"scenario", offered_json(scenario_)},
                        {"key", identity.key},
                        {"spans_nodes", identity.spans_nodes},
                        {"memory", names},
                        {"addresses", addresses_of(*own)}});
    try {
      learn_addresses(*own, await_message(*poller_, guest.socket, longest_answer).at("addresses"));
    } catch (const Unavailable&) {
      return std::nullopt;
    } catch (const json::exception&) {
      return std::nullopt;
    }
    own->rank_in_job = rank_;
    own->accepted = accepted_;
    const std::uint64_t number = ++accepted_->totals.accepted;
    if (!trace_folder_.empty())
      own->scenario.trace_file = trace_folder_ / fmt::format("rank{}-{}.trace", rank_, number);
    return Connection(std::make_unique<Connection::State>(poller_, std::move(own), std::move(guest.socket)));
  }

  std::shared_ptr<ConnectionPoller> poller_;
  Scenario scenario_;
  std::filesystem::path trace_folder_;
  std::shared_ptr<runtime::AcceptedConnections> accepted_;
  Rank rank_;
  std::string key_;
  backends::TextListener listener_;
  std::string address_;
  std::list<TextSocket> silent_;
  std::optional<Caller> guest_;
};

std::string Port::address() const { return state_->address(); }

std::optional<Connection> Port::accept(Seconds timeout) {
  return state_->accept(runtime::checked_time(timeout));
}

Port runtime::open_port(std::shared_ptr<ConnectionPoller> poller, const Session& session,
                        const RealHost& real_host, std::shared_ptr<AcceptedConnections> accepted,
                        std::string host) {
  for (const backends::Device& device : real_host.devices) {
    if (host.empty() && device.address && !device.address->is_link_local()) host = device.address->text();
  }
  return Port(std::make_shared<Port::State>(std::move(poller), session.scenario(), session.rank(),
                                            real_host.job_key, std::move(accepted),
                                            host.empty() ? "127.0.0.1" : host));
}

namespace {

std::unique_ptr<ConnectionEnd> accept_offer(const json& offer, const scenarios::Catalog& catalog,
                                            Rank rank_for_devices) {
  const json& names = offer.at("memory");
  std::size_t taken = 0;
  const auto share = [&](std::size_t size) { return backends::NodeMemory::map(names.at(taken++), size); };
  auto own = std::make_unique<ConnectionEnd>(
      scenarios::parse_scenario(offer.at("scenario").get<std::string>(),
                                {.backend = scenarios::Backend::real, .catalog = catalog},
                                "the job's scenario"),
      connecting_rank, rank_for_devices, backends::JobBoard::Job{2, offer.at("key"), offer.at("spans_nodes")},
      names.empty() ? backends::inherited_memory : backends::MemorySource(share));
  learn_addresses(*own, offer.at("addresses"));
  return own;
}

} // namespace

Connection runtime::connect(const std::shared_ptr<ConnectionPoller>& poller,
                            const scenarios::Catalog& catalog, Rank rank, std::string_view address,
                            Seconds timeout) {
  // White space is allowed around it, as when it is read from a file or pasted.
  static const std::regex form(R"(\s*twinrail://\[?([^/\]\s]+)\]?:(\d{1,5})/([0-9a-f]{16})\s*)");
  constexpr std::size_t longest_address = 400;
  const std::string text(address.substr(0, longest_address));
  std::smatch parts;
  if (!std::regex_match(text, parts, form))
    throw InputError(
        fmt::format(R"("{}" is not the address of a port, which is twinrail://HOST:PORT/KEY)", text));

  // The key stays out of messages, which end up in logs.
  const std::string failure = fmt::format("cannot join the job at {}:{}: ", parts.str(1), parts.str(2));
  try {
    TextSocket socket(parts[1], parts[2]);
    send(socket,
         {{"key", parts.str(3)}, {"version", own_version()}, {"node", backends::Placement::node_identity()}});
    auto own = accept_offer(await_message(*poller, socket, checked_time(timeout)), catalog, rank);
    send(socket, {{"addresses", addresses_of(*own)}});
    return Connection(std::make_unique<Connection::State>(poller, std::move(own), std::move(socket)));
  } catch (const Unavailable& error) {
    throw Unavailable(failure + error.what());
  } catch (const json::exception&) {
    throw Unavailable(failure + "what answers there is no port of twinrail's");
  }
}

class Guest::State {
public:
  explicit State(const Registry& registry) : catalog(registry) {}

  scenarios::Catalog catalog;
  std::chrono::steady_clock::time_point origin = std::chrono::steady_clock::now();
  runtime::Waiter waiter{nullptr, runtime::Waiter::usual_spin};
  ConnectionPoller poller{waiter, [this] { waiter.step(std::chrono::steady_clock::now() - origin); }};
};

Guest::Guest(const Registry& registry) : state_(std::make_shared<State>(registry)) {}

Connection Guest::connect(std::string_view address, Seconds timeout) {
  // A connection may outlive its guest, so it shares the state that holds the poller.
  return runtime::connect({state_, &state_->poller}, state_->catalog, 0, address, timeout);
}

} // namespace twinrail
