// Cuts a plan whose image arrives in bands (packing/bands.h) into one job for each band. A job runs as far as the rows
// that are there allow, so the search need only know the window's size.
#pragma once

#include "schedule/analysis.h"
#include "schedule/plan.h"

namespace markeb::schedule {

// With the padding before it that aligns the band.
int64_t WindowBytes(const Analysis& analysis);

// Where the window starts in the image while `band` is the newest.
Access WindowAt(const packing::BandedInput& banded, int64_t band);

void CutIntoBands(Analysis& analysis, Plan& plan);

// Whether the image is copied for its readers, and that copy exists whole.
bool HoldsWholeImage(const Plan& plan);

}  // namespace markeb::schedule
