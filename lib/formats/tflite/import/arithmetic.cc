// Elementwise operators of two or three operands, and casts.
#include <algorithm>
#include <cmath>

#include "formats/tflite/import/curves.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

using ByteFunction = std::function<int64_t(int32_t, int32_t)>;

Status WriteBinary(PartBuilder& part, ir::Elementwise op) {
  const ValueId lhs = part.Read(0);
  return part.Write(part.AddBinary(lhs, part.Read(1), std::move(op), ElementOf(part.output())));
}

// 32-bit kernels ignore any quantisation.
Status WriteUnscaled(PartBuilder& part, Function function) {
  return WriteBinary(part,
                     {.function = function, .stage = part.StageFor(1, {DataType::kInt32}, part.options.activation)});
}

// If one 8-bit operand is a single number, `function` of the stored values is a table over the other.
std::optional<ValueId> AddTableOfOneOperand(PartBuilder& part, const ByteFunction& function) {
  const DataType input = ElementOf(part.input());
  const DataType output = ElementOf(part.output());
  for (size_t slot = 0; slot < 2 && SizeOf(input) == 1; ++slot) {
    const std::optional<int64_t> number = UniformValue(part.input(1 - slot));
    if (!number || part.input(slot).ElementCount() != part.output().ElementCount()) continue;
    const auto fixed = static_cast<int32_t>(*number);
    const auto entry = [&](int32_t q) { return slot == 0 ? function(q, fixed) : function(fixed, q); };
    return ir::AddByteTable(part, part.Read(slot), Tabulate(input, output, entry), output);
  }
  return std::nullopt;
}

int64_t ReadThrough(const InputStage& stage, int64_t q) {
  return Rescale((q - stage.zero_point) * (int64_t{1} << stage.left_shift), stage.scale, Rounding::kDouble);
}

// Both operands in units of twice the larger scale, over 2^left_shift.
struct CommonUnits {
  InputStage lhs;
  InputStage rhs;
  double unit = 0;
};

CommonUnits ToCommonUnits(const PartBuilder& part, int32_t left_shift) {
  const Affine lhs = AffineOf(part.input(0));
  const Affine rhs = AffineOf(part.input(1));
  const double twice = 2.0 * std::max(lhs.scale, rhs.scale);
  return {{lhs.zero_point, left_shift, ScaleOf(lhs.scale / twice)},
          {rhs.zero_point, left_shift, ScaleOf(rhs.scale / twice)},
          std::ldexp(twice, -left_shift)};
}

// No sum or difference of the two operands is further from 0.
int64_t ReachOfSum(const PartBuilder& part, const CommonUnits& units) {
  return ReadThrough(units.lhs, units.lhs.zero_point + AffineOf(part.input(0)).Reach()) +
         ReadThrough(units.rhs, units.rhs.zero_point + AffineOf(part.input(1)).Reach());
}

// An operand of SQUARED_DIFFERENCE in common units, which fit 16 bits.
ValueId AddInCommonUnits(PartBuilder& part, size_t slot, const InputStage& units) {
  const ValueId x = part.Read(slot);
  const OutputStage stage{units.scale, Rounding::kDouble};
  if (units.left_shift == 0) return part.AddConvert(x, {units.zero_point, stage}, DataType::kInt16);
  // The shift is a product, because it has to come before the two roundings.
  const ValueId zero = part.AddScalar(DataType::kInt8, 0, part.shape(x).size());
  return part.AddBinary(x, zero, {Function::kMul, {units.zero_point}, {-(1 << units.left_shift)}, stage},
                        DataType::kInt16);
}

// The multipliers m for which (x * m + 2^(shift - 1)) >> shift is at least `result`, or at most.
void NarrowMultipliers(Range& multipliers, int64_t x, int shift, int64_t result, bool at_least) {
  const int64_t unit = int64_t{1} << shift;
  int64_t bound = result * unit - unit / 2 + (at_least ? 0 : unit - 1);
  if (x < 0) {
    x = -x;
    bound = -bound;
    at_least = !at_least;
  }
  if (at_least) {
    multipliers.begin = std::max(multipliers.begin, CeilDiv(bound, x));
  } else {
    multipliers.end = std::min(multipliers.end, FloorDiv(bound, x) + 1);
  }
}

// A multiplier that gives the kernel's clamped quotient for every dividend. There nearly always is one.
std::optional<int64_t> QuotientMultiplier(const Affine& dividend, const Range& results, int shift,
                                          const std::function<int64_t(int32_t)>& quotient) {
  Range multipliers{-MaxOf(DataType::kInt32), MaxOf(DataType::kInt32)};
  for (int64_t q = MinOf(dividend.type); q <= MaxOf(dividend.type); ++q) {
    const auto x = static_cast<int32_t>(q - dividend.zero_point);
    if (x == 0) continue;
    const int64_t result = std::clamp(quotient(x), results.begin, results.end - 1);
    if (result > results.begin) NarrowMultipliers(multipliers, x, shift, result, true);
    if (result < results.end - 1) NarrowMultipliers(multipliers, x, shift, result, false);
  }
  if (multipliers.empty()) return std::nullopt;
  return std::clamp<int64_t>(0, multipliers.begin, multipliers.end - 1);
}

}  // namespace

Status ImportAddOrSub(PartBuilder& part) {
  const Function function = part.op.code == Builtin::kAdd ? Function::kAdd : Function::kSub;
  const Affine output = AffineOf(part.output());
  if (output.type == DataType::kInt32) {
    if (function == Function::kSub || part.options.activation == Activation::kNone)
      return WriteUnscaled(part, function);
    return Unsupported("TFLite Micro ignores its activation on int32 and LiteRT does not; use MAXIMUM and MINIMUM");
  }
  const CommonUnits units = ToCommonUnits(part, output.type == DataType::kInt16 ? 15 : 20);
  const double real = units.unit / output.scale;
  const int64_t reach = ReachOfSum(part, units);
  part.RequireHeadroom(real, -reach, reach);
  return WriteBinary(part, {function, units.lhs, units.rhs, part.StageFor(real, output, part.options.activation)});
}

Status ImportMul(PartBuilder& part) {
  const Affine output = AffineOf(part.output());
  if (output.type == DataType::kInt32) return WriteUnscaled(part, Function::kMul);
  const Affine lhs = AffineOf(part.input(0));
  const Affine rhs = AffineOf(part.input(1));
  const double real = double{lhs.scale} * rhs.scale / output.scale;
  part.RequireHeadroom(real, -lhs.Reach() * rhs.Reach(), lhs.Reach() * rhs.Reach());
  return WriteBinary(
      part, {Function::kMul, {lhs.zero_point}, {rhs.zero_point}, part.StageFor(real, output, part.options.activation)});
}

// With 8 bits, a product with a table of the divisor. The kernel is undefined for a divisor of zero, here taken as 1,
// and for quotients so small that it shifts by more than 31 bits, which here are 0.
Status ImportDiv(PartBuilder& part) {
  const Affine output = AffineOf(part.output());
  if (output.type == DataType::kInt32) return WriteUnscaled(part, Function::kDiv);
  const Affine lhs = AffineOf(part.input(0));
  const Affine rhs = AffineOf(part.input(1));
  const double real = lhs.scale / (double{rhs.scale} * output.scale);
  const Scale scale = part.ScaleFor(real);
  OutputStage stage = part.StageFor(1, output, part.options.activation);
  const auto quotient = [&](int32_t x, int32_t q) {
    return DivideBytes(x, q == rhs.zero_point ? 1 : q - rhs.zero_point, scale);
  };
  const auto stored = [&](int32_t a, int32_t b) {
    return std::clamp(quotient(a - lhs.zero_point, b) + output.zero_point, stage.min, stage.max);
  };
  if (const std::optional<ValueId> result = AddTableOfOneOperand(part, stored)) return part.Write(*result);

  // Multipliers beyond 256 saturate any quotient, so 22 fraction bits always fit.
  stage.scale.shift = std::clamp(scale.shift - 1, 22, 40);
  const Range results{std::max(stage.min, MinOf(output.type)) - output.zero_point,
                      std::min(stage.max, MaxOf(output.type)) - output.zero_point + 1};
  bool exact = true;
  std::vector<int32_t> multipliers = Tabulate(rhs.type, DataType::kInt32, [&](int32_t q) {
    const std::optional<int64_t> multiplier =
        QuotientMultiplier(lhs, results, stage.scale.shift, [&](int32_t x) { return quotient(x, q); });
    exact = exact && multiplier.has_value();
    return multiplier.value_or(0);
  });
  if (!exact) {
    return Unsupported("with the factor %g its rounding matches no product; multiply by a reciprocal instead", real);
  }
  const ValueId dividend = part.AddConvert(part.Read(0), {.input_zero_point = lhs.zero_point}, DataType::kInt32);
  const ValueId inverse = ir::AddByteTable(part, part.Read(1), std::move(multipliers), DataType::kInt32);
  return part.Write(ir::AddPlain(part, Function::kMul, dividend, inverse, output.type, std::move(stage)));
}

// These kernels compare the stored integers. On truth values they are AND and OR.
Status ImportMinOrMax(PartBuilder& part) {
  const bool least = part.op.code == Builtin::kMinimum || part.op.code == Builtin::kLogicalAnd;
  return WriteBinary(part, {least ? Function::kMin : Function::kMax});
}

Status ImportSquaredDifference(PartBuilder& part) {
  const Affine output = AffineOf(part.output());
  if (output.type == DataType::kInt32) {
    const ValueId lhs = part.Read(0);
    const ValueId difference = ir::AddPlain(part, Function::kSub, lhs, part.Read(1), output.type);
    return part.Write(ir::AddPlain(part, Function::kMul, difference, difference, output.type));
  }
  const bool wide = output.type == DataType::kInt16;
  const CommonUnits units = ToCommonUnits(part, wide ? 0 : 7);
  const double real = units.unit * units.unit / output.scale;
  const int64_t reach = ReachOfSum(part, units);
  part.RequireHeadroom(real, 0, reach * reach);
  const OutputStage stage = part.StageFor(real, output);
  const auto stored = [&](int32_t a, int32_t b) {
    const int64_t difference = ReadThrough(units.lhs, a) - ReadThrough(units.rhs, b);
    return Rescale(difference * difference, stage.scale, stage.rounding) + output.zero_point;
  };
  if (const std::optional<ValueId> result = AddTableOfOneOperand(part, stored)) return part.Write(*result);

  ValueId difference;
  if (!wide && units.lhs.scale == units.rhs.scale) {
    const ValueId lhs = part.Read(0);
    const ir::Elementwise sub{Function::kSub, {units.lhs.zero_point}, {units.rhs.zero_point}, {.scale = {64, 0}}};
    difference = part.AddBinary(lhs, part.Read(1), sub, DataType::kInt16);
  } else {
    const ValueId lhs = AddInCommonUnits(part, 0, units.lhs);
    const ValueId rhs = AddInCommonUnits(part, 1, units.rhs);
    difference = ir::AddPlain(part, Function::kSub, lhs, rhs, wide ? DataType::kInt32 : DataType::kInt16);
  }
  if (!wide) return part.Write(ir::AddPlain(part, Function::kMul, difference, difference, output.type, stage));
  const ValueId square = ir::AddPlain(part, Function::kMul, difference, difference, DataType::kInt32);
  return part.Write(part.AddConvert(square, {.stage = stage}, output.type));
}

Status ImportComparison(PartBuilder& part) {
  const Builtin code = part.op.code;
  const bool swapped = code == Builtin::kLess || code == Builtin::kLessEqual;
  Function function =
      code == Builtin::kGreater || code == Builtin::kLess ? Function::kGreater : Function::kGreaterEqual;
  if (code == Builtin::kEqual) function = Function::kEqual;
  if (code == Builtin::kNotEqual) function = Function::kNotEqual;

  InputStage stages[2];
  const TensorType type = part.input().type;
  // Of the int16 kernels only those for equality look at the quantisation.
  const bool equality = code == Builtin::kEqual || code == Builtin::kNotEqual;
  const bool scaled =
      type == TensorType::kInt8 || type == TensorType::kUint8 || (type == TensorType::kInt16 && equality);
  for (size_t slot = 0; slot < 2 && scaled; ++slot) {
    MARKEB_RETURN_IF_ERROR(CheckQuantized(part.input(slot)));
    const Affine operand = AffineOf(part.input(slot));
    if (operand.scale >= 1) {
      return Unsupported("tensor '%s' has the scale %g, and the kernel compares only scales below 1; scale it down",
                         part.input(slot).name, operand.scale);
    }
    stages[slot] = {operand.zero_point, 8, ScaleOf(operand.scale)};
  }
  const auto stored = [&](int32_t a, int32_t b) {
    const int64_t excess = (ReadThrough(stages[0], a) - ReadThrough(stages[1], b)) * (swapped ? -1 : 1);
    if (excess == 0) return function == Function::kEqual || function == Function::kGreaterEqual;
    return function == Function::kNotEqual || (excess > 0 && function != Function::kEqual);
  };
  if (const std::optional<ValueId> result = AddTableOfOneOperand(part, stored)) return part.Write(*result);
  const ValueId operands[] = {part.Read(0), part.Read(1)};
  return part.Write(ir::AddComparison(part, operands[swapped], operands[!swapped],
                                      {function, stages[swapped], stages[!swapped]}, DataType::kUint8));
}

Status ImportLogicalNot(PartBuilder& part) {
  return part.Write(ir::AddPlain(part, Function::kSub, 1, part.Read(), DataType::kUint8));
}

Status ImportSelect(PartBuilder& part) {
  const Tensor& condition = part.input(0);
  if (condition.type != TensorType::kBool) {
    return Unsupported("condition '%s' is %s and must be bool; compare it with zero first", condition.name,
                       NameOf(condition.type));
  }
  // SELECT lines a short condition up with the first axis, and SELECT_V2 with the last.
  Dims shape = condition.shape;
  if (part.op.code == Builtin::kSelect && shape.size() == 1) shape.resize(std::max(part.output().rank(), 1), 1);
  const ValueId operands[] = {part.AddReshape(part.Read(0), shape), part.Read(1), part.Read(2)};
  return part.Write(ir::AddSelect(part, operands[0], operands[1], operands[2]));
}

Status ImportCast(PartBuilder& part) {
  const DataType element = ElementOf(part.output());
  if (part.output().type != TensorType::kBool) return part.Write(ir::AddCast(part, part.Read(), element));
  if (part.input().type == TensorType::kInt64) return Unsupported("int64 cannot be cast to bool; use int32");
  return part.Write(ir::AddIsNonZero(part, part.Read(), element));
}

}  // namespace markeb::tflite
