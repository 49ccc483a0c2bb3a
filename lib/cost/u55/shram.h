// How an operation partitions the SHRAM of a U55 or U65.
#pragma once

#include <optional>

#include "cost/workload.h"

namespace markeb::cost::u55 {

// In banks. Each is the value of the register of that name.
struct ShramLayout {
  int ib_end = 0;
  int ab_start = 0;
  int ifm2_ib_start = 0;  // 0 unless IFM2 is in memory.
  int top = 0;            // The operation may write every bank below this one.
};

// Empty if the buffers do not fit. It reads the fields of `workload` that cost/blocks.h lists.
std::optional<ShramLayout> LayOutShram(const target::Npu& npu, const Workload& workload,
                                       const target::Blocking& blocking);

}  // namespace markeb::cost::u55
