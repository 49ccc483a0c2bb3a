// What the hazard check may assume of the jobs of model/jobs.h.
#pragma once

#include "model/jobs.h"
#include "sim/hazards.h"

namespace markeb::run {

// `whole` is what holds for a whole inference.
sim::Environment ForBand(sim::Environment whole, int64_t band, int64_t count);
sim::Environment ForLoader(const sim::Environment& whole, const model::Resident& resident);

// The weights are there, and must stay.
void KeepResident(const model::Resident& resident, sim::Environment& environment);

}  // namespace markeb::run
