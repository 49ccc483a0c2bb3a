// Runs a program as firmware without an interpreter does: it owns the regions, and starts one stream.
#pragma once

#include <memory>

#include "model/program.h"
#include "model/session.h"

namespace markeb::raw {

// If `strict`, nothing but the state lasts from one inference to the next.
StatusOr<std::unique_ptr<model::Session>> OpenSession(model::Program program, bool strict, uint64_t seed);

}  // namespace markeb::raw
