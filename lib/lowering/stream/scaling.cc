#include "lowering/stream/scaling.h"

#include <algorithm>
#include <bit>

#include "lowering/stream/setup.h"

namespace markeb::lowering {

std::optional<int> AsShift(Scale scale, Rounding rounding) {
  if (!std::has_single_bit(scale.multiplier)) return std::nullopt;
  const int shift = scale.shift - std::countr_zero(scale.multiplier);
  // The first of two roundings is tied to bit 31 of the product.
  const bool moves_rounding = rounding == Rounding::kDouble && scale.shift > 31 && shift != scale.shift && shift != 0;
  if (shift < 0 || moves_rounding) return std::nullopt;
  return shift;
}

std::optional<int64_t> WholeFactor(const InputStage& stage) {
  if (stage.scale.multiplier == 0) return 0;
  const int zeros = std::countr_zero(stage.scale.multiplier);
  const uint32_t odd = stage.scale.multiplier >> zeros;
  const int64_t exponent = int64_t{zeros} + stage.left_shift - stage.scale.shift;
  if (exponent < 0 || exponent > std::countl_zero(odd)) return std::nullopt;
  return int64_t{odd} << exponent;
}

int64_t LargestMagnitude(const Operand& operand) {
  const int64_t zero_point = operand.stage.zero_point;
  return std::max(MaxOf(operand.map.type) - zero_point, zero_point - MinOf(operand.map.type));
}

StatusOr<Scale> Reciprocal(const KernelOperation& op, int bits) {
  const int64_t area = AreaOf(op.window);
  if (area == 1) return Scale{};
  const int shift = bits - 1 + static_cast<int>(std::bit_width(static_cast<uint64_t>(area - 1)));
  const int64_t one = int64_t{1} << shift;
  // A shade too large, which moves ties outwards on both sides. No other quotient may reach the tie beyond it.
  const int64_t multiplier = one / area + 1;
  const int64_t error = LargestMagnitude(op.ifm) * (multiplier * area - one);
  if (error * area * (area % 2 + 1) >= one) {
    return Unsupported("an average of %d %s elements would not be exact with a %d-bit reciprocal", area,
                       NameOf(op.ifm.map.type), bits);
  }
  return Scale{static_cast<uint32_t>(multiplier), shift};
}

Limits ClampOf(const KernelOperation& op) {
  const OutputStage& stage = *op.stage;
  const Limits type = LimitsOf(ClampType(stage.lookup, op.ofm.type));
  const bool folded =
      stage.lookup == Lookup::kUint8 || stage.lookup == Lookup::kInt8 || stage.lookup == Lookup::kInt8ToInt32;
  if (stage.wrap || folded) return type;
  return {std::max(stage.min, type.min), std::min(stage.max, type.max)};
}

}  // namespace markeb::lowering
