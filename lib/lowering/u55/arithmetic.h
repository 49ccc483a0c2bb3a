// How the U55 and U65 compute each function, and what they cannot.
#pragma once

#include <optional>

#include "isa/u55/registers.h"
#include "lowering/npu_operation.h"
#include "support/status.h"
#include "target/npu.h"

namespace markeb::lowering::u55 {

struct OperandScales {
  isa::u55::OperandScaling mode = isa::u55::OperandScaling::kBoth16;
  Scale opa;
  int64_t opb = 1;
};

struct Arithmetic {
  isa::Command start;
  Scale scale;
  bool global_scale = true;  // False if the scales come from a stream, or there are none.
  Rounding rounding = Rounding::kNatural;
  std::optional<OperandScales> operands;  // Of ADD and SUB.
};

StatusOr<Arithmetic> ArithmeticOf(const target::Npu& npu, const KernelOperation& op);

}  // namespace markeb::lowering::u55
