// A plan as text, for people: its buffers, kernels and steps.
//
//   s1: 8x8x32 bricks, region 1, 768 bytes at 512, live 0-2, ring of 3x8x32    a storage and its buffer
//   w0: 592 bytes                                                              a blob of weights
//   k0: conv2d 3x3/1x1 s0+0:i8[8x8x8] -> s1+0:i8[8x8x32]                       a kernel, over views
//   load w0 at 1280
//   k0 rows 0-2 channels 0-32 block 2x8x32 w0 at 1280                          a step, on a box of k0's result
#pragma once

#include <string>

#include "schedule/plan.h"

namespace markeb::schedule {

std::string ToText(const ir::Graph& graph, const Plan& plan);

}  // namespace markeb::schedule
