#pragma once

// Text files as people save them. All of these throw InputError.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace twinrail::scenarios {

inline constexpr std::size_t largest_file = std::size_t{256} << 20U;

/// In UTF-8 and without a byte-order mark, also if it was saved as UTF-16.
std::string read_text(const std::filesystem::path& file, std::size_t most_bytes = largest_file);

/// Reads a line at a time, whatever ends it, and says where a mistake is. The text must outlive it.
class Lines {
public:
  /// `origin` names the text in messages.
  Lines(std::string_view text, std::string origin);

  /// False at the end.
  bool next();
  /// The same, but passes over lines that have no words.
  bool next_with_words();

  std::string_view line() const { return line_; }
  std::uint32_t number() const { return number_; }
  /// Parted by blanks, up to a `#`.
  const std::vector<std::string_view>& words() const;

  // `what` is a noun for the message, such as "a size".
  double real(std::string_view word, std::string_view what, double least, double most) const;
  /// Also takes forms such as 1e6.
  std::int64_t whole(std::string_view word, std::string_view what, std::int64_t least,
                     std::int64_t most) const;

  [[noreturn]] void fail(std::string_view problem_and_fix) const { fail_at(number_, problem_and_fix); }
  [[noreturn]] void fail_at(std::uint32_t line, std::string_view problem_and_fix) const;

private:
  std::string_view rest_;
  std::string origin_;
  std::string_view line_;
  std::uint32_t number_ = 0;
  mutable std::vector<std::string_view> words_; ///< Once asked for.
};

/// How many bytes of a blank, which may be a no-break space, the text begins with.
std::size_t leading_blank(std::string_view text);

/// In quotes and cut short, for a message.
std::string in_quotes(std::string_view text);

} // namespace twinrail::scenarios
