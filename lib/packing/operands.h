// Settles, once, which operand of an elementwise function is the IFM and which the IFM2.
#pragma once

#include "packing/kernel.h"

namespace markeb::packing {

struct OperandOrder {
  Operand ifm;
  Operand ifm2;
  bool reversed_operands = false;
};

// The U55 broadcasts only its second operand, and only that one can be a scalar.
inline OperandOrder OrderOperands(const Operand& lhs, const Operand& rhs, const Hwc& result) {
  const auto fills = [&](const Operand& operand) { return !operand.scalar && operand.view.shape == result; };
  if (!fills(lhs) && (fills(rhs) || lhs.scalar)) return {rhs, lhs, true};
  return {lhs, rhs, false};
}

}  // namespace markeb::packing
