// How the U85 computes each function, and what it cannot.
#pragma once

#include "isa/u85/registers.h"
#include "lowering/npu_operation.h"
#include "support/status.h"

namespace markeb::lowering::u85 {

struct Arithmetic {
  isa::Command start;
  Scale scale;
  Rounding rounding = Rounding::kNatural;
  bool loads_accumulators = false;  // The input arrives as IFM2, and no function is applied to it.
};

StatusOr<Arithmetic> ArithmeticOf(const KernelOperation& op);

// The value of a SCALE register.
struct ScaleFields {
  uint32_t parameter = 0;
  uint32_t multiplier = 1;
};

StatusOr<ScaleFields> OutputScale(Scale scale, Rounding rounding);
StatusOr<ScaleFields> InputScale(const InputStage& stage);

}  // namespace markeb::lowering::u85
