// Other ways to write a scale, with the same results.
#pragma once

#include <optional>

#include "lowering/npu_operation.h"
#include "support/status.h"

namespace markeb::lowering {

// The shift that, with a multiplier of 1, rounds every value as `scale` does; empty if there is none.
std::optional<int> AsShift(Scale scale, Rounding rounding);
inline bool IsUnit(Scale scale) { return AsShift(scale, Rounding::kNatural) == 0; }

// The whole number that `stage` multiplies by; empty if it rounds, or the number needs more than 32 bits.
std::optional<int64_t> WholeFactor(const InputStage& stage);

// The largest magnitude of an element less its zero point.
int64_t LargestMagnitude(const Operand& operand);

// With natural rounding, divides the sum of an unpadded window by its area, ties away from zero. The multiplier has
// `bits` bits.
StatusOr<Scale> Reciprocal(const KernelOperation& op, int bits);

// The limits of the clamp, both inclusive.
struct Limits {
  int64_t min = 0;
  int64_t max = 0;

  bool operator==(const Limits&) const = default;
};

constexpr Limits LimitsOf(DataType type) { return {MinOf(type), MaxOf(type)}; }
// A table with an 8-bit index has the clamp folded into its entries.
Limits ClampOf(const KernelOperation& op);

}  // namespace markeb::lowering
