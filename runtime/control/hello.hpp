#pragma once

#include <array>
#include <string_view>

#include "core/types.hpp"

namespace twinrail::runtime {

/// A text in a struct that travels as its bytes. A longer one is cut.
template <std::size_t Capacity> struct FixedText {
  void assign(std::string_view text) { letters[text.copy(letters.data(), Capacity - 1)] = '\0'; }
  const char* c_str() const { return letters.data(); }

  std::array<char, Capacity> letters{};
};

/// The first thing on every connection to the twinrail that runs the job.
struct Hello {
  std::uint64_t key = 0;
  core::Rank rank = 0;
  std::int32_t process_id = 0;
  bool is_agent = false; ///< If not, it is the MPI process of a simulated rank.
  FixedText<23> version;
};

} // namespace twinrail::runtime
