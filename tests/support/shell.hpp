#pragma once

// Files and commands, for tests that see twinrail from outside.

#include <doctest/doctest.h>

#include <filesystem>
#include <functional>

#include "reports/files.hpp"

namespace twinrail::test {

using reports::read_file;

std::filesystem::path source_path(std::string_view relative);
inline std::filesystem::path example(std::string_view name) {
  return source_path("scenarios/examples") / name;
}

/// For CHECK, which then shows both sides.
struct Containing {
  std::string part;

  friend bool operator==(const std::string& text, const Containing& wanted) {
    return text.find(wanted.part) != std::string::npos;
  }
};

/// The message of the exception, or nothing if there is none.
template <class Error> std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

struct Finished {
  int status = 0;
  std::string out;
  std::string err;
};

/// The script has the arguments as $1 and so on.
Finished run_shell(const std::string& script, const std::vector<std::string>& arguments = {});

/// A folder that is removed afterwards.
class Scratch {
public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path operator/(std::string_view name) const { return folder_ / name; }
  std::filesystem::path write(std::string_view name, std::string_view contents) const;

private:
  std::filesystem::path folder_;
};

} // namespace twinrail::test

template <> struct doctest::StringMaker<twinrail::test::Containing> {
  static String convert(const twinrail::test::Containing& wanted) {
    return ("..." + wanted.part + "...").c_str();
  }
};
