#include "reports/timeline/credit_watch.hpp"

namespace twinrail::reports::timeline {

CreditWatch::Books CreditWatch::fresh_books(core::Epoch epoch) const {
  const Account account{core::CreditBalance(0, parameters_.first_sequence)};
  return {true, epoch, {account, account}};
}

void CreditWatch::on_spent(Between link, core::Path path, Index flight) {
  Books& books = books_[link];
  if (!books.is_open) books = fresh_books(0);
  Account& account = books.accounts[static_cast<std::size_t>(path)];
  account.balance.spend();
  if (flight == none) return;
  next_.resize(flights_.size(), none);
  (account.listed++ == 0 ? account.oldest : next_[account.newest]) = flight;
  account.newest = flight;
}

void CreditWatch::on_grant(Between link, const core::Prefix& prefix, Time now) {
  Books* books = books_.find(link);
  if (books == nullptr || books->epoch != prefix.epoch) return;
  for (std::size_t path = 0; path < books->accounts.size(); ++path) {
    Account& account = books->accounts[path];
    take_grant(account.balance, prefix, static_cast<core::Path>(path), parameters_);
    release(account, account.balance.spent() - account.balance.returned(), now);
  }
}

void CreditWatch::on_reopened(Between link, core::Epoch epoch, Time now) {
  Books& books = books_[link];
  for (Account& account : books.accounts) release(account, 0, now);
  books = fresh_books(epoch);
}

void CreditWatch::release(Account& account, std::uint32_t still_held, Time now) {
  for (; account.listed > still_held; --account.listed) {
    flights_[account.oldest].credit_back = now;
    account.oldest = next_[account.oldest];
  }
}

} // namespace twinrail::reports::timeline
