#include "core/messages/fragmenter.hpp"

#include "core/policies/striping.hpp"

namespace twinrail::core {
namespace {

/// `bytes` are left for the link, whose `part` of the whole message is given. That part is cut in two where
/// both ends copy, but never into pieces below the least size.
std::uint32_t fragment_size(LinkView link, const SendRequest::Rendezvous& message, std::uint64_t bytes,
                            double part) {
  const RailParameters& limits = link.parameters();
  const bool both_ends_copy = limits.transfer == Transfer::alternate && message.remote_keys[link.rail()] != 0;
  const double share = std::min<double>(part / (both_ends_copy ? 2 : 1) + 1, limits.fragment_size);
  std::uint64_t size = std::max<std::uint64_t>(static_cast<std::uint64_t>(share), limits.min_fragment_size);
  if (bytes < size + limits.min_fragment_size) size = bytes;
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>({size, limits.fragment_size, link.fragment_limit()}));
}

} // namespace

FragmentChoice choose_fragment(const Environment& env, Channel& channel,
                               const SendRequest::Rendezvous& message, std::uint64_t bytes) {
  std::array<LinkView, max_rails> views;
  const auto links = channel.links_for_fragments(views);
  if (links.empty()) return {};
  if (links.size() == 1)
    return {links[0], fragment_size(links[0], message, bytes, static_cast<double>(message.accepted))};

  std::array<Stripe, max_rails> stripes;
  double total_bandwidth = 0;
  for (std::size_t i = 0; i < links.size(); ++i) {
    stripes[i] = {links[i].route().bandwidth, to_seconds(links[i].time_to_ack(env.now)), bytes};
    total_bandwidth += stripes[i].bandwidth;
  }
  if (env.plans_stripes)
    plan_stripes(std::span(stripes).first(links.size()), bytes, links[0].parameters().min_fragment_size);

  std::array<LinkView, max_rails> offered;
  std::array<RailOption, max_rails> options;
  std::size_t count = 0;
  for (std::size_t i = 0; i < links.size(); ++i) {
    if (stripes[i].bytes == 0) continue;
    const double part =
        static_cast<double>(message.accepted) *
        (env.plans_stripes ? static_cast<double>(stripes[i].bytes) / static_cast<double>(bytes)
                           : stripes[i].bandwidth / total_bandwidth);
    offered[count] = links[i];
    RailOption& option = options[count++] =
        links[i].as_option(fragment_size(links[i], message, stripes[i].bytes, part));
    option.now = env.now;
    option.message_size = message.accepted;
    option.bytes_left = message.bytes_left();
  }
  const std::size_t choice =
      count > 1 ? env.policies.scheduler->choose(channel.peer(), std::span(options).first(count)) : 0;
  for (std::size_t i = 0; i < links.size(); ++i) {
    if (stripes[i].bytes == 0) Channel::pass_over(links[i], offered[choice]);
  }
  return {offered[choice], options[choice].fragment_size};
}

} // namespace twinrail::core
