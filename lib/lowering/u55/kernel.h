// The registers of one kernel operation on the U55 and U65.
#pragma once

#include "lowering/stream/setup.h"

namespace markeb::lowering::u55 {

// `op` has passed CheckKernel. Its table, if any, is `table_offset` bytes into the table memory.
StatusOr<KernelSetup> SetUpKernel(const target::Npu& npu, const KernelOperation& op, int64_t table_offset);

}  // namespace markeb::lowering::u55
