// From a decoded operation to what the cost model asks about it.
#pragma once

#include "cost/workload.h"
#include "sim/operation.h"

namespace markeb::sim {

// The weights are not decoded, so none of them counts as zero.
cost::Workload WorkloadOf(const target::Target& target, const Kernel& kernel);

// Useful multiply-accumulates, with padding at the edges but without the array's.
double MacsOf(const cost::Workload& workload);

}  // namespace markeb::sim
