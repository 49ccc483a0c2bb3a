// Whether a model can have what input-rows and resident-weights ask for, and else what is nearest.
#pragma once

#include "model/source.h"
#include "packing/bands.h"
#include "schedule/plan.h"

namespace markeb::driver {

// The largest input, in rows along its first axis that is longer than 1.
StatusOr<packing::BandRequest> BandsOf(const model::ImportedSubgraph& imported, int64_t band_rows);

// Before planning, and after.
Status CheckJobOptions(const model::Source& source);
Status CheckJobs(const model::Source& source, const schedule::Plan& plan, const Context& context);

}  // namespace markeb::driver
