// The check that every compile makes of its own streams.
#pragma once

#include "model/executable.h"
#include "support/context.h"

namespace markeb::run {

// Runs the hazard check on each stream, knowing which values it may read, must write and must leave alone. Any finding
// is an Internal error.
Status CheckExecutable(const model::Executable& executable, const target::Npu& npu, int64_t constant_bytes,
                       bool io_regions_coincide, const Context& context);

}  // namespace markeb::run
