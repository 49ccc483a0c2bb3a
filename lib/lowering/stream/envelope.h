// The limits that every NPU shares. What a network can ask for is refused as Unsupported; what only a faulty plan
// could, as Internal.
#pragma once

#include "lowering/npu_operation.h"
#include "support/status.h"
#include "target/npu.h"

namespace markeb::lowering {

Status CheckRange(const char* what, int64_t value, int64_t min, int64_t max);
Status CheckSpan(const target::Npu& npu, const char* what, const Span& span, int64_t alignment);
Status CheckWritable(int region);

// Shapes, addresses, windows, operands, table types and weight streams.
Status CheckKernel(const target::Npu& npu, const KernelOperation& op);

Status CheckPadding(const Window& window, int64_t max_before, int64_t max_after);
// For functions whose result the hardware does not scale.
Status CheckUnscaled(const char* what, Scale scale);
// For functions whose multiplier the hardware ignores.
StatusOr<Scale> ShiftOnly(const char* what, const OutputStage& stage);
Status UnsupportedTypes(const char* what, const KernelOperation& op);

}  // namespace markeb::lowering
