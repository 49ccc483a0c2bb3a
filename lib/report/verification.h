// The JSON document that `verify` gives.
#pragma once

#include <string>

#include "run/verify.h"

namespace markeb::report {

std::string ToJson(const run::Verification& verification);

}  // namespace markeb::report
