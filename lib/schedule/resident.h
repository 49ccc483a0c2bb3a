// Keeps some of a plan's weights in SRAM between inferences. They lie above all else there, and are loaded once.
#pragma once

#include <vector>

#include "schedule/scheduler.h"

namespace markeb::schedule {

struct BlobUser {
  BlobId blob;
  KernelId kernel;  // The first that reads it.
};

// In the order of first use.
std::vector<BlobUser> BlobUsers(const Plan& plan);

// The steps read `resident` from there, and no longer load them. They start at `floor_bytes` or higher.
Draft WithResidentWeights(Draft draft, const std::vector<BlobUser>& resident, int64_t floor_bytes);

}  // namespace markeb::schedule
