// Makes one fault in a compiled file.
#pragma once

#include <string>

#include "subject.h"

namespace markeb::mutation {

struct Mutant {
  Bytes file;
  std::string description;
};

// `kind` is "weight", "scale", "table", "zero-point" or "address". Each command that has such a thing is as likely as
// any other. Fails with Unsupported if none has one.
StatusOr<Mutant> SpoilStream(const Subject& subject, const std::string& kind, uint64_t seed);

}  // namespace markeb::mutation
