// Besides crashes, the fuzzers look for broken promises.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace markeb::fuzz {

inline void Require(bool kept, const std::string& promise) {
  if (kept) return;
  std::fprintf(stderr, "BROKEN: %s\n", promise.c_str());
  std::abort();
}

}  // namespace markeb::fuzz
