#include "reports/junit.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>

#include <sstream>

namespace twinrail::reports {
namespace {

/// XML has no way to write control characters or broken UTF-8, and a file's name may have both.
std::string writable(const std::string& text) {
  using nlohmann::json;
  std::string sound = json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
  std::ranges::replace_if(
      sound, [](unsigned char letter) { return letter < ' ' && letter != '\n' && letter != '\t'; }, '?');
  return sound;
}

void set(pugi::xml_node node, const char* attribute, const std::string& value) {
  node.append_attribute(attribute) = writable(value).c_str();
}

} // namespace

std::string to_junit(std::string_view command, std::span<const TestCase> cases) {
  const std::string suite_name = fmt::format("twinrail.{}", command);
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  set(suite, "name", suite_name);
  suite.append_attribute("tests") = cases.size();
  suite.append_attribute("failures") = std::ranges::count(cases, TestCase::State::failed, &TestCase::state);
  suite.append_attribute("errors") = std::ranges::count(cases, TestCase::State::error, &TestCase::state);

  double seconds = 0;
  for (const TestCase& each : cases) {
    pugi::xml_node node = suite.append_child("testcase");
    set(node, "classname", suite_name);
    set(node, "name", each.name);
    set(node, "time", fmt::format("{:.3f}", each.seconds));
    seconds += each.seconds;
    constexpr std::array<const char*, 3> elements{"system-out", "failure", "error"};
    pugi::xml_node details = node.append_child(elements[static_cast<std::size_t>(each.state)]);
    if (each.state != TestCase::State::passed)
      set(details, "message", each.output.substr(0, each.output.find('\n')));
    details.text() = writable(each.output).c_str();
  }
  set(suite, "time", fmt::format("{:.3f}", seconds));
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

} // namespace twinrail::reports
