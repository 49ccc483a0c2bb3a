// Made-up inputs for verification.
#pragma once

#include <vector>

#include "driver/run.h"

namespace markeb::driver {

// The bytes of each input, the same on every host. A network can average noise away and so hide a fault, so the runs
// take turns: noise over the whole range, slow waves, and small values about zero.
std::vector<Bytes> MakeInputs(const Session& session, int run, uint64_t seed);

}  // namespace markeb::driver
