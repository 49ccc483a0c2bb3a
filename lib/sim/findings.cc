#include "sim/findings.h"

#include "support/format.h"

namespace markeb::sim {

const char* NameOf(Fault fault) {
  constexpr const char* kNames[] = {
      "malformed stream", "unwritten register",   "hardware limit",  "unknown behaviour", "misalignment",
      "illegal block",    "bad SHRAM layout",     "broken chain",    "missing wait",      "block dependency",
      "lost table",       "access out of bounds", "forbidden write", "overlap",           "unwritten read",
      "unwritten output",
  };
  return kNames[static_cast<int>(fault)];
}

std::string Finding::ToString() const {
  return safe::StrFormat("%s at stream byte 0x%x: %s", NameOf(fault), offset, message);
}

}  // namespace markeb::sim
