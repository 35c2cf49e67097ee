#pragma once

#include <stdexcept>
#include <string>

#include "core/fingerprint.hpp"

namespace twinrail::core {

/// A user's policy, and a second one made in the same way if its determinism is to be checked.
template <class Policy> struct OwnPolicy {
  std::string name; ///< Such as `congestion control "swift"`.
  std::unique_ptr<Policy> first;
  std::unique_ptr<Policy> second;
};

/// Stands between the core and a user's policy. One that throws, answers nonsense or is not deterministic is
/// named, and is asked nothing more. A safe answer takes over, so that the run ends and can be judged.
class PolicyGuard {
public:
  virtual ~PolicyGuard() = default;

  /// Such as `congestion control "swift" threw in on_loss: ...`. It is empty while all is well.
  const std::string& failure() const { return failure_; }
  virtual void add_to(Fingerprint& fingerprint) const = 0;

protected:
  /// `ask(policy, is_second)` returns the answer, and `objection(answer)` what is wrong with it, if anything.
  /// Returns nothing once the policy has failed.
  template <class Policy>
  auto consult(const OwnPolicy<Policy>& own, const char* method, auto ask, auto objection)
      -> std::optional<decltype(ask(*own.first, false))> {
    if (!failure_.empty()) return std::nullopt;
    try {
      const auto answer = ask(*own.first, false);
      if (const std::string wrong = objection(answer); !wrong.empty()) {
        failure_ = own.name + " gave " + wrong + " in " + method;
      } else if (own.second && !(ask(*own.second, true) == answer)) {
        failure_ =
            own.name + " is not deterministic: two of them were told the same, and differed in " + method;
      } else {
        return answer;
      }
    } catch (const std::exception& error) {
      failure_ = own.name + " threw in " + method + ": " + error.what();
    } catch (...) {
      failure_ = own.name + " threw in " + method;
    }
    return std::nullopt;
  }

private:
  std::string failure_;
};

} // namespace twinrail::core
