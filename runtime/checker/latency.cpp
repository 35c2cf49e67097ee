#include "runtime/checker/latency.hpp"

#include <algorithm>

namespace twinrail::runtime {
namespace {

constexpr int significant_bits = 11;
constexpr std::size_t most_samples = 4096;

} // namespace

void LatencyHistogram::add(core::Time latency) {
  const auto value = static_cast<std::uint64_t>(std::max(latency.count(), core::Time::rep{0}));
  const int dropped = std::max(0, 64 - std::countl_zero(value) - significant_bits);
  Bucket& bucket = buckets_[value >> dropped << dropped];
  ++bucket.count;
  bucket.largest = std::max(bucket.largest, latency);
  ++count_;
  sum_ += static_cast<double>(value);
}

void LatencyHistogram::add(const LatencyHistogram& more) {
  more.buckets_.for_each([this](std::uint64_t floor, const Bucket& theirs) {
    Bucket& bucket = buckets_[floor];
    bucket = {bucket.count + theirs.count, std::max(bucket.largest, theirs.largest)};
  });
  count_ += more.count_;
  sum_ += more.sum_;
}

reports::Latency LatencyHistogram::summary() const {
  std::vector<Bucket> sorted;
  buckets_.for_each([&](std::uint64_t /*floor*/, const Bucket& bucket) { sorted.push_back(bucket); });
  std::sort(sorted.begin(), sorted.end(),
            [](const Bucket& a, const Bucket& b) { return a.largest < b.largest; });
  const auto percentile = [&](std::uint64_t percent) {
    std::uint64_t seen = 0;
    for (const Bucket& bucket : sorted) {
      seen += bucket.count;
      if (seen * 100 >= count_ * percent) return reports::nanoseconds(bucket.largest);
    }
    return std::int64_t{0};
  };
  const core::Time mean(count_ > 0 ? static_cast<core::Time::rep>(sum_ / static_cast<double>(count_)) : 0);
  return {percentile(50), percentile(99), percentile(100), reports::nanoseconds(mean)};
}

void ExactLatency::on_completed(std::uint64_t message_id, core::Time at) {
  const core::Time* posted_at = under_way_.find(message_id);
  if (posted_at == nullptr) return;
  histogram_.add(at - *posted_at);
  under_way_.erase(message_id);
}

SampledLatency::SampledLatency() {
  posted.reserve(most_samples);
  completed.reserve(most_samples);
}

void SampledLatency::keep(std::vector<Stamp>& stamps, Stamp stamp) {
  stamps.push_back(stamp);
  if (stamps.size() < most_samples) return;
  // An id's high bits are its most mixed.
  skip_mask = (skip_mask >> 1U) | (std::uint64_t{1} << 63U);
  for (auto* each : {&posted, &completed})
    std::erase_if(*each, [this](const Stamp& old) { return !wants(old.first); });
}

} // namespace twinrail::runtime
