// The registers of one kernel operation on the U85.
#pragma once

#include "lowering/stream/setup.h"

namespace markeb::lowering::u85 {

// `op` has passed CheckKernel. Its table, if any, is `table_offset` bytes into the table memory.
StatusOr<KernelSetup> SetUpKernel(const target::Npu& npu, const KernelOperation& op, int64_t table_offset);

// The hardware may lose the feature-map registers at each link of a chain.
void ForgetChainedState(RegisterFile& registers);

}  // namespace markeb::lowering::u85
