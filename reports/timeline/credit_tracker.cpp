#include "reports/timeline/credit_tracker.hpp"

namespace twinrail::reports::timeline {

CreditTracker::LinkCredits CreditTracker::fresh_credits(core::Epoch epoch) const {
  const Account account{core::CreditBalance(0, parameters_.first_sequence)};
  return {true, epoch, {account, account}};
}

void CreditTracker::on_spent(Between link, core::Path path, Index flight) {
  LinkCredits& credits = links_[link];
  if (!credits.is_open) credits = fresh_credits(0);
  Account& account = credits.accounts[static_cast<std::size_t>(path)];
  account.balance.spend();
  if (flight == none) return;
  next_.resize(flights_.size(), none);
  (account.listed++ == 0 ? account.oldest : next_[account.newest]) = flight;
  account.newest = flight;
}

void CreditTracker::on_grant(Between link, const core::Prefix& prefix, Time now) {
  LinkCredits* credits = links_.find(link);
  if (credits == nullptr || credits->epoch != prefix.epoch) return;
  for (std::size_t path = 0; path < credits->accounts.size(); ++path) {
    Account& account = credits->accounts[path];
    take_grant(account.balance, prefix.type, prefix.freed[path], parameters_);
    release(account, account.balance.spent() - account.balance.returned(), now);
  }
}

void CreditTracker::on_reopened(Between link, core::Epoch epoch, Time now) {
  LinkCredits& credits = links_[link];
  for (Account& account : credits.accounts) release(account, 0, now);
  credits = fresh_credits(epoch);
}

void CreditTracker::release(Account& account, std::uint32_t still_held, Time now) {
  for (; account.listed > still_held; --account.listed) {
    flights_[account.oldest].credit_back = now;
    account.oldest = next_[account.oldest];
  }
}

} // namespace twinrail::reports::timeline
