// Which blocks are legal, and how an operation's blocks are cut into jobs. Of the workload, these functions read the
// function, window, resize axes, types, shapes, output layout and order, accumulator, look-up, weight format, and
// whether IFM2 is in memory.
#pragma once

#include "cost/workload.h"

namespace markeb::cost {

bool IsLegal(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking);

// How many input channels one job reads. A block of a function that mixes channels is
// CeilDiv(input depth, ChannelsPerJob) jobs; any other block is one job, and this is the block's depth.
int64_t ChannelsPerJob(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking);

}  // namespace markeb::cost
