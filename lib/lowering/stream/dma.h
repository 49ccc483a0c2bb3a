// The registers of one transfer.
#pragma once

#include <vector>

#include "lowering/npu_operation.h"
#include "lowering/stream/registers.h"
#include "support/status.h"
#include "target/npu.h"

namespace markeb::lowering {

// The destination may be in kTableRegion.
StatusOr<RegisterList> SetUpCopy(const target::Npu& npu, const CopyOperation& copy);

// More than one transfer if there are more indices than a register can count.
StatusOr<std::vector<RegisterList>> SetUpIndexedCopy(const target::Npu& npu, const IndexedCopyOperation& copy);

}  // namespace markeb::lowering
