// The rules for operations that hand their results on without touching memory.
#pragma once

#include <span>

#include "lowering/npu_operation.h"
#include "support/status.h"

namespace markeb::lowering::u85 {

// Whether `next` may follow the open chain `links`. If that is empty, `next` starts a chain or stands alone.
Status CheckLink(std::span<const KernelOperation> links, const KernelOperation& next);

}  // namespace markeb::lowering::u85
