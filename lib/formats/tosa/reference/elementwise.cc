// The TOSA operators whose result at an index depends only on their inputs at that index.
#include <algorithm>
#include <bit>
#include <optional>

#include "formats/tosa/reference/kernels.h"

namespace markeb::reference {
namespace {

int TosaBits(const tosa::Tensor& tensor) { return static_cast<int>(8 * SizeOf(StorageOf(tensor.type))); }

int64_t TosaSigned(uint64_t value, int bits) { return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits); }
int64_t TosaUnsigned(int64_t value, int bits) { return value & ((int64_t{1} << bits) - 1); }

int64_t TosaShift(TosaCall& call, int64_t value, int64_t amount) {
  const int bits = TosaBits(call.input());
  if (!call.Require(amount >= 0 && amount < bits, "a shift is out of range")) return 0;
  if (call.op.code == tosa::Code::kLogicalLeftShift) return TosaSigned(static_cast<uint64_t>(value) << amount, bits);
  if (call.op.code == tosa::Code::kLogicalRightShift) return TosaSigned(TosaUnsigned(value, bits) >> amount, bits);
  return (value >> amount) + (call.op.attributes.round && amount > 0 ? (value >> (amount - 1)) & 1 : 0);
}

int64_t TosaLookUp(const TosaCall& call, int64_t value) {
  const TosaValues& table = call.values(1);
  if (call.input().type == tosa::Type::kInt8) return table[value + 128];
  const int64_t index = (value + 32768) >> 7;
  // TOSA leaves a step beyond 16 bits undefined, but ExecuTorch's reciprocal has one. It is a line like any other.
  return table[index] * 128 + (table[index + 1] - table[index]) * (value & 127);
}

int64_t TosaRescale(TosaCall& call, int64_t value, int64_t channel) {
  const tosa::Attributes& attributes = call.op.attributes;
  const int input_bits = TosaBits(call.input());
  const int bits = TosaBits(call.output());
  const auto input = [&](int64_t x) { return attributes.input_unsigned ? TosaUnsigned(x, input_bits) : x; };
  const int64_t scaled = TosaScale(input(value) - input(call.values(3)[0]), call.values(1)[channel],
                                   call.values(2)[channel], attributes.double_round);
  if (!call.Require(scaled == TosaSigned(scaled, 32), "a scaled value overflows 32 bits")) return 0;
  const int64_t zero_point = call.values(4)[0];
  const int64_t half = int64_t{1} << (bits - 1);
  if (!attributes.output_unsigned) return std::clamp(scaled + zero_point, -half, half - 1);
  return TosaSigned(std::clamp<int64_t>(scaled + TosaUnsigned(zero_point, bits), 0, 2 * half - 1), bits);
}

std::optional<int64_t> TosaElement(TosaCall& call, const Shape& index) {
  using tosa::Code;
  const auto at = [&](size_t slot) { return call.values(slot)[TosaOffset(call.input(slot).shape, index)]; };
  const DataType storage = StorageOf(call.output().type);
  const int64_t a = at(0);
  switch (call.op.code) {
    case Code::kAbs:
      return std::abs(a);
    case Code::kAdd:
      return a + at(1);
    case Code::kSub:
      return a - at(1);
    case Code::kMul: {
      const int64_t shift = call.values(2)[0];
      return shift > 0 ? TosaScale(a, at(1), shift, false) : TosaSigned(a * at(1), 32);
    }
    case Code::kIntdiv:
      return call.Require(at(1) != 0, "a divisor is zero") ? a / at(1) : 0;
    case Code::kMaximum:
      return std::max(a, at(1));
    case Code::kMinimum:
      return std::min(a, at(1));
    case Code::kBitwiseAnd:
    case Code::kLogicalAnd:
      return a & at(1);
    case Code::kBitwiseOr:
    case Code::kLogicalOr:
      return a | at(1);
    case Code::kBitwiseXor:
    case Code::kLogicalXor:
      return a ^ at(1);
    case Code::kBitwiseNot:
      return ~a;
    case Code::kLogicalNot:
      return a == 0;
    case Code::kArithmeticRightShift:
    case Code::kLogicalLeftShift:
    case Code::kLogicalRightShift:
      return TosaShift(call, a, at(1));
    case Code::kClz:
      return std::countl_zero(static_cast<uint32_t>(a));
    case Code::kEqual:
      return a == at(1);
    case Code::kGreater:
      return a > at(1);
    case Code::kGreaterEqual:
      return a >= at(1);
    case Code::kSelect:
      return at(a != 0 ? 1 : 2);
    case Code::kNegate: {
      const int64_t negated = call.values(1)[0] - a + call.values(2)[0];
      return storage == DataType::kInt32 ? negated : std::clamp(negated, MinOf(storage), MaxOf(storage));
    }
    case Code::kClamp:
      return std::clamp(a, call.op.attributes.least, call.op.attributes.most);
    case Code::kTable:
      return TosaLookUp(call, a);
    case Code::kCast:
      if (call.output().type == tosa::Type::kBool) return a != 0;
      return TosaSigned(call.op.attributes.input_unsigned ? TosaUnsigned(a, TosaBits(call.input())) : a,
                        TosaBits(call.output()));
    case Code::kRescale:
      return TosaRescale(call, a, call.values(1).size() > 1 ? index.back() : 0);
    default:
      return std::nullopt;
  }
}

}  // namespace

bool RunTosaElementwise(TosaCall& call) {
  bool known = true;
  call.Fill([&](const Shape& index) {
    const std::optional<int64_t> value = TosaElement(call, index);
    known = value.has_value();
    return value.value_or(0);
  });
  return known;
}

}  // namespace markeb::reference
