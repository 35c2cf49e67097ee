#include "reports/page/page.hpp"

#include <boost/algorithm/string/replace.hpp>

// C++20 has no #embed.
asm(".pushsection .rodata\n"
    "twinrail_page: .incbin \"" TWINRAIL_PAGE "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char twinrail_page[];

namespace twinrail::reports {

std::string page_of(const Json& data) {
  // In JSON a < can stand only in a string, where this means the same and cannot end the script.
  const std::string text = boost::replace_all_copy(text_of(data), "<", R"(\u003c)");
  return boost::replace_first_copy(std::string(twinrail_page), R"("THE REPORT'S DATA")", text);
}

} // namespace twinrail::reports
