#include "ir/scalar.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace markeb::ir {
namespace {

// The curve of TFLite's int16 tanh and sigmoid: 65536 * sigmoid(i / 24), rounded, and one more at some entries.
std::array<int64_t, 256> MakeSigmoidCurve() {
  std::array<int64_t, 256> curve{};
  for (int i = 0; i < 256; ++i) curve[i] = std::llround(65536 / (1 + std::exp(-i / 24.0)));
  for (int i : {4,  8,  12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31,  33,  34,  35,  37,  39,
                40, 41, 43, 44, 45, 46, 49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255}) {
    ++curve[i];
  }
  return curve;
}

int64_t InterpolateCurve(int64_t argument, int bits, int64_t top) {
  static const std::array<int64_t, 256> kCurve = MakeSigmoidCurve();
  const int64_t magnitude = std::abs(argument);
  const int64_t i = magnitude >> bits;
  if (i >= 255) return top << bits;
  return (kCurve[i] << bits) + (magnitude - (i << bits)) * (kCurve[i + 1] - kCurve[i]);
}

int64_t Int16Sigmoid(int64_t argument) {
  const int64_t curve = InterpolateCurve(argument, 9, 65534);
  return ((argument < 0 ? (1 << 25) - 1 - curve : curve) + 512) >> 10;
}

int64_t Int16Tanh(int64_t argument) {
  const int64_t curve = InterpolateCurve(argument, 8, 65535) - (1 << 23);
  return ((argument < 0 ? -1 - curve : curve) + 128) >> 8;
}

int64_t InterpolateTable(const std::vector<int32_t>& table, int64_t index) {
  const int64_t i = (index >> 7) + 256;
  return table[i] * int64_t{128} + (table[i + 1] - table[i]) * (index & 127);
}

int64_t Shifted(int64_t value, int64_t bits) {
  return Rescale(value, {1, static_cast<int32_t>(bits)}, Rounding::kNatural);
}

int64_t SampleAt(const std::vector<int32_t>& table, int64_t index) {
  return Shifted(InterpolateTable(table, std::clamp<int64_t>(index, INT16_MIN, INT16_MAX)), 7);
}

int64_t LowBits(int64_t value, DataType type) {
  uint8_t bytes[8];
  Store(bytes, value);
  return LoadElement(type, bytes);
}

int64_t ReadOperand(const InputStage& stage, int64_t stored) {
  constexpr int64_t kLimit = int64_t{1} << 61;
  const int64_t shifted = (stored - stage.zero_point) * (int64_t{1} << stage.left_shift);
  return std::clamp(Rescale(shifted, stage.scale, Rounding::kDouble), -kLimit, kLimit);
}

int64_t LowProduct(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) * b); }

}  // namespace

OutputStage* StageOf(Op& op) {
  return std::visit(
      [](auto& alternative) -> OutputStage* {
        if constexpr (requires { alternative.stage; }) return &alternative.stage;
        return nullptr;
      },
      op);
}

const OutputStage* StageOf(const Op& op) { return StageOf(const_cast<Op&>(op)); }

int64_t ApplyStage(const OutputStage& stage, int64_t accumulator, DataType output) {
  return FinishStage(stage, Rescale(accumulator, stage.scale, stage.rounding), output);
}

int64_t FinishStage(const OutputStage& stage, int64_t scaled, DataType output) {
  constexpr int64_t kFlat = 1 << 20;  // Both curves are flat well before this.
  if (stage.lookup == Lookup::kTanh) scaled = Int16Tanh(std::clamp(scaled, -kFlat, kFlat));
  if (stage.lookup == Lookup::kSigmoid) scaled = Int16Sigmoid(std::clamp(scaled, -kFlat, kFlat));
  int64_t value = 0;
  if (__builtin_add_overflow(scaled, stage.zero_point, &value)) value = scaled;
  if (stage.wrap) return LowBits(value, output);

  const DataType range = ClampType(stage.lookup, output);
  value = std::clamp(value, std::max(stage.min, MinOf(range)), std::min(stage.max, MaxOf(range)));
  if (stage.table.empty()) return value;
  if (SizeOf(range) == 1) return stage.table[value - MinOf(range)];
  return stage.lookup == Lookup::kInt16 ? SampleAt(stage.table, value) : InterpolateTable(stage.table, value);
}

int64_t Combine(const Elementwise& op, int64_t lhs, int64_t rhs, DataType input) {
  const int64_t a = ReadOperand(op.lhs, lhs);
  const int64_t b = ReadOperand(op.rhs, rhs);
  const int32_t shift = b & 31;
  switch (op.function) {
    case Function::kAdd:
      return a + b;
    case Function::kSub:
      return a - b;
    case Function::kMul:
      return LowProduct(a, b);
    case Function::kDiv:
      return b == 0 ? 0 : a / b;
    case Function::kMin:
      return std::min(a, b);
    case Function::kMax:
      return std::max(a, b);
    case Function::kShiftLeft:
      return LowProduct(a, int64_t{1} << shift);
    case Function::kShiftRight:
      return Rescale(a, {1, shift}, op.stage.rounding);
    case Function::kLogicalShiftRight:
      return LowBits((a & ((int64_t{1} << (8 * SizeOf(input))) - 1)) >> shift, DataType::kInt32);
    case Function::kEqual:
      return a == b ? -1 : 0;
    case Function::kNotEqual:
      return a != b ? -1 : 0;
    case Function::kGreater:
      return a > b ? -1 : 0;
    case Function::kGreaterEqual:
      return a >= b ? -1 : 0;
    case Function::kAnd:
      return a & b;
    case Function::kAndNot:
      return a & ~b;
    case Function::kOr:
      return a | b;
    case Function::kXor:
      return a ^ b;
    case Function::kAbs:
      return std::abs(a);
    case Function::kCountLeadingZeros:
      return std::countl_zero(static_cast<uint32_t>(a));
    default:
      return ~a;
  }
}

int64_t ApplyPointwise(const Op& op, int64_t first, int64_t last, DataType input, DataType output) {
  const auto* convert = std::get_if<Convert>(&op);
  const int64_t result =
      convert ? first - convert->input_zero_point : Combine(std::get<Elementwise>(op), first, last, input);
  return ApplyStage(*StageOf(op), result, output);
}

int64_t NewtonReciprocal(int64_t h) {
  int64_t guess = kNewtonBias + Shifted(h * kNewtonSlope, 31);
  for (int step = 0; step < kNewtonSteps; ++step) {
    const int64_t error = (1 << 29) - Shifted(h * guess, 31);
    guess += 4 * Shifted(guess * error, 31);
  }
  return guess;
}

void ApplySoftmax(const Softmax& op, Dims& row, DataType input, DataType output) {
  const bool bytes = SizeOf(input) == 1;
  const int64_t top = *std::max_element(row.begin(), row.end());
  int64_t sum = 0;
  for (int64_t& x : row) {
    x = bytes ? op.exponentials[x - top + 255]
              : SampleAt(op.exponentials, Rescale(x - top, op.scale, Rounding::kDouble) + 32767);
    sum += bytes ? Shifted(x, Softmax::kSumBits) : x;
  }
  const int bits = std::bit_width(static_cast<uint64_t>(sum));
  const int64_t normal = bits <= 31 ? sum << (31 - bits) : sum >> (bits - 31);  // From 2^30 to 2^31.
  const int64_t inverse = bytes ? NewtonReciprocal(normal) : SampleAt(op.reciprocals, Shifted(normal - (3 << 29), 14));
  for (int64_t& x : row) {
    x = bytes ? Shifted(Shifted(x * inverse, 30), bits + 11 - 8 * SizeOf(output)) + MinOf(output)
              : Shifted(x * inverse, bits - 1);
    x = std::min(x, MaxOf(output));
  }
}

}  // namespace markeb::ir
