#pragma once

#include "core/containers/flat_map.hpp"
#include "core/link/credits.hpp"
#include "reports/timeline/history.hpp"

namespace twinrail::reports::timeline {

/// Follows each sender's credits and ring credits by the totals in the headers, to set the flights'
/// `credit_back`.
class CreditTracker {
public:
  CreditTracker(const core::Parameters& parameters, std::vector<Flight>& flights)
      : parameters_(parameters), flights_(flights) {}

  // A link's `detail` is its rail.
  /// `flight` is none for one that is not kept.
  void on_spent(Between link, core::Path path, Index flight);
  void on_grant(Between link, const core::Prefix& prefix, Time now);
  void on_reopened(Between link, core::Epoch epoch, Time now);

private:
  struct Account {
    core::CreditBalance balance;
    /// The flights that hold one, as a list through `next_`.
    Index oldest = none;
    Index newest = none;
    std::uint32_t listed = 0;
  };
  struct LinkCredits {
    bool is_open = false;
    core::Epoch epoch = 0;
    std::array<Account, 2> accounts;
  };

  LinkCredits fresh_credits(core::Epoch epoch) const;
  void release(Account& account, std::uint32_t still_held, Time now);

  const core::Parameters& parameters_;
  std::vector<Flight>& flights_;
  core::FlatMap<Between, LinkCredits> links_;
  std::vector<Index> next_;
};

} // namespace twinrail::reports::timeline
