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

// The rows at the window's start that neither the reader nor the caller touches again, once the reader has read the
// image up to `read_rows` and needs it only from `first_needed_row` on. An output may take their place.
int64_t SpentWindowRows(const packing::PackedGraph& graph, int64_t first_needed_row, int64_t read_rows);

void CutIntoBands(Analysis& analysis, Plan& plan);

// Whether the image is copied for its readers, and that copy exists whole.
bool HoldsWholeImage(const Plan& plan);

}  // namespace markeb::schedule
