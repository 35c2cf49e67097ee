#pragma once

#include <doctest/doctest.h>

#include "backends/conformance/suite.hpp"

namespace twinrail::test {

using namespace backends::conformance;

/// Fails the test unless `check` returns, in a process of its own.
inline void check_apart(const std::function<void()>& check) { CHECK(problem_with(check) == ""); }

inline void check_clauses(const std::vector<Clause>& clauses) {
  for (const Clause& clause : clauses) {
    INFO(clause.name);
    check_apart(clause.check);
  }
}

} // namespace twinrail::test
