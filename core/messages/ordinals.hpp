#pragma once

#include <memory>

#include "core/containers/flat_map.hpp"
#include "core/fingerprint.hpp"

namespace twinrail::core {

/// Counts the messages that pass one way between two ranks, by Parameters::ordering_key.
class Ordinals {
public:
  /// Valid until the next call.
  std::uint64_t& operator[](const Envelope& key) {
    return key.context == 0 && key.tag == any_tag ? usual_ : other(key);
  }

  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(usual_);
    if (others_)
      others_->for_each([&](const Envelope& key, std::uint64_t count) {
        fingerprint.add_unordered("ordinals", key, count);
      });
  }

private:
  [[gnu::noinline]] std::uint64_t& other(Envelope key) {
    if (!others_) others_ = std::make_unique<FlatMap<Envelope, std::uint64_t>>();
    return (*others_)[key];
  }

  std::uint64_t usual_ = 0;
  std::unique_ptr<FlatMap<Envelope, std::uint64_t>> others_;
};

} // namespace twinrail::core
