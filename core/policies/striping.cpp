#include "core/policies/striping.hpp"

#include <algorithm>
#include <limits>

namespace twinrail::core {
namespace {

/// When all the bytes would be acked, if they could be divided freely among the rails other than `left_out`.
double finish_time(std::span<const Stripe> stripes, const Stripe* left_out, double bytes) {
  // Each round drops the rails that could not even start by the last round's answer.
  for (double finish = std::numeric_limits<double>::infinity();;) {
    double bandwidth = 0;
    double head_start = 0;
    for (const Stripe& stripe : stripes) {
      if (&stripe == left_out || stripe.delay > finish) continue;
      bandwidth += stripe.bandwidth;
      head_start += stripe.delay * stripe.bandwidth;
    }
    const double sooner = bandwidth > 0 ? (bytes + head_start) / bandwidth : finish;
    if (sooner >= finish) return finish;
    finish = sooner;
  }
}

} // namespace

void plan_stripes(std::span<Stripe> stripes, std::uint64_t bytes, std::uint64_t least) {
  const std::uint64_t piece = bytes < 2 * least ? bytes : least;
  const auto time_for_piece = [piece](const Stripe& stripe) {
    return stripe.delay + static_cast<double>(piece) / stripe.bandwidth;
  };
  const Stripe& quickest = *std::ranges::min_element(stripes, {}, time_for_piece);
  const double finish = finish_time(stripes, nullptr, static_cast<double>(bytes));

  for (Stripe& stripe : stripes) {
    const bool helps = &stripe == &quickest ||
                       time_for_piece(stripe) <= finish_time(stripes, &stripe, static_cast<double>(bytes));
    const double share = std::clamp((finish - stripe.delay) * stripe.bandwidth + 1,
                                    static_cast<double>(piece), static_cast<double>(bytes));
    stripe.bytes = helps ? static_cast<std::uint64_t>(share) : 0;
    // What is left over must be worth a fragment too.
    if (helps && bytes - stripe.bytes < piece)
      stripe.bytes = &stripe == &quickest || piece == bytes ? bytes : bytes - piece;
  }
}

} // namespace twinrail::core
